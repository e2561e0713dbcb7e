"""Run inside gdb: prints, as a line of JSON, the scalar variables of every frame of the current core."""
import json

import gdb

DEEPEST = 120
SCRATCH = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")
COMPILERS_OWN = ("__vla_", "__for_", "__range", "__begin", "__end")
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_PTR)


def scalar(symbol, frame):
    """Returns a variable's kind and value, or None if it is no scalar or gdb cannot show it."""
    declared = symbol.type.strip_typedefs()
    try:
        value = frame.read_var(symbol)
        if value.is_optimized_out or "synthetic" in value.format_string(max_elements=1, max_depth=0, symbols=False):
            return None
        if declared.code in INTEGERS:
            return ["integer", str(int(value))]
        if declared.code == gdb.TYPE_CODE_FLT:
            return ["float%d" % (8 * min(declared.sizeof, 8)), repr(float(value))]
        if declared.code in (gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL):
            return ["text", str(int(value)) if "unknown" in str(value) else str(value)]
    except gdb.error:
        pass
    return None


def is_stale(symbol, frame):
    """gcc ends a location where a call may change its register. clang does not, and gdb then reads it all the same."""
    callee = frame.newer()
    while callee is not None and callee.type() == gdb.INLINE_FRAME:
        callee = callee.newer()
    if callee is None or callee.type() == gdb.SIGTRAMP_FRAME or "clang" not in (symbol.symtab.producer or ""):
        return False
    frame.select()
    try:
        gdb.parse_and_eval("&" + symbol.name)
    except gdb.error as error:
        return str(error).rpartition("in register $")[2] in SCRATCH
    return False


def variables(frame):
    try:
        block = frame.block()
    except RuntimeError:
        return
    seen = set()
    while block is not None and not block.is_static:
        for symbol in block:
            named = (symbol.is_argument or symbol.is_variable or symbol.addr_class == gdb.SYMBOL_LOC_OPTIMIZED_OUT
                     or symbol.is_constant and symbol.type.code != gdb.TYPE_CODE_ENUM)
            if named and symbol.addr_class != gdb.SYMBOL_LOC_UNRESOLVED and symbol.name not in seen and not symbol.name.startswith(COMPILERS_OWN):
                seen.add(symbol.name)
                found = scalar(symbol, frame)
                if found:
                    yield {"name": symbol.name, "kind": found[0], "value": found[1], "stale": is_stale(symbol, frame)}
        block = None if block.function else block.superblock


def frames(thread):
    thread.switch()
    chain, frame = [], gdb.newest_frame()
    for _ in range(DEEPEST):
        if frame is None:
            return
        chain.append(list(variables(frame)))
        if frame.type() != gdb.INLINE_FRAME:
            sp = 0 if frame.type() == gdb.TAILCALL_FRAME else int(frame.read_register("sp").cast(gdb.lookup_type("unsigned long")))
            for depth, found in enumerate(reversed(chain)):
                yield {"thread": thread.ptid[1], "pc": frame.pc(), "sp": sp, "depth": depth, "variables": found}
            chain = []
        try:
            frame = frame.older()
        except gdb.error:
            return


print("scalars", json.dumps([f for thread in gdb.selected_inferior().threads() for f in frames(thread)]))
