"""Has gdb make up expressions over a core, and work them out. It prints one line of JSON.

For each frame of the first thread there are paths from its variables, and from those of its file. A last
entry has paths from the globals of other files, with the sizes of their types. $limit bounds each entry.
"""
import itertools
import json
import random
import re

import gdb

LIMIT = int(gdb.convenience_variable("limit"))
INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_PTR)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
NAME = re.compile(r"[A-Za-z_]\w*(::\w+)*$")
choose = random.Random(1)


def bare(kind):
    kind = kind.strip_typedefs()
    return kind.target().strip_typedefs() if kind.code in REFERENCES else kind


def members(kind):
    for field in kind.fields():
        if field.is_base_class or not field.name:
            if bare(field.type).code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
                yield from members(bare(field.type))
        elif hasattr(field, "bitpos") and not field.artificial and NAME.match(field.name):
            yield field


def paths(text, kind, rust, depth=0):
    kind = bare(kind)
    if kind.code in INTEGERS or kind.code == gdb.TYPE_CODE_FLT and kind.sizeof <= 8:
        yield text
    if kind.code == gdb.TYPE_CODE_INT and kind.sizeof <= 8 and not rust:
        yield choose.choice(["%s * 3 - 70000", "(%s >> 1) ^ 0x80000000", "(short)%s / -2", "%s > 1u", "(unsigned char)~%s"]) % text
    if depth == 4:
        return
    if kind.code == gdb.TYPE_CODE_PTR and bare(kind.target()).code != gdb.TYPE_CODE_VOID:
        yield from paths("(*%s)" % text, kind.target(), rust, depth + 1)
        if not rust and bare(kind.target()).sizeof > 1:
            yield "%s + 2" % text
    elif kind.code == gdb.TYPE_CODE_ARRAY and kind.range()[1] >= 0:
        yield from paths("%s[%d]" % (text, choose.randint(0, kind.range()[1])), kind.target(), rust, depth + 1)
    elif kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and not kind.dynamic:
        fields = list(members(kind))
        for field in choose.sample(fields, min(len(fields), 4)):
            yield from paths("%s.%s" % (text, re.sub(r"^__(?=\d+$)", "", field.name)), field.type, rust, depth + 1)
        if fields and not rust:
            yield "sizeof(%s)" % text


def answers(texts):
    for text in texts:
        try:
            value = gdb.parse_and_eval(text)
            if value.type.strip_typedefs().code in REFERENCES:
                value = value.referenced_value()
            kind = bare(value.type)
            if kind.code == gdb.TYPE_CODE_FLT:
                yield {"expression": text, "float": repr(float(value)), "size": kind.sizeof}
            elif kind.code in INTEGERS:
                yield {"expression": text, "integer": str(int(value))}
        except (gdb.error, ValueError):
            pass


def some(lists):
    """Takes from each in turn, up to the limit."""
    texts = (text for row in itertools.zip_longest(*lists) for text in row if text)
    return list(itertools.islice(answers(texts), LIMIT))


def of_symbol(symbol, rust):
    if symbol.type is None or not NAME.match(symbol.name):
        return
    if symbol.is_variable or symbol.is_argument or symbol.is_constant:
        yield from paths(symbol.name, symbol.type, rust)
    elif symbol.addr_class == gdb.SYMBOL_LOC_TYPEDEF and bare(symbol.type).code == gdb.TYPE_CODE_STRUCT and bare(symbol.type).fields() and not rust:
        is_tag = symbol.type.code == gdb.TYPE_CODE_STRUCT and gdb.selected_frame().language() == "c"
        yield "sizeof(%s%s)" % ("struct " if is_tag else "", symbol.name)


def of_frame(frame):
    rust, block, symbols = frame.language() == "rust", frame.block(), {}
    in_file = [symbol for symbol in block.static_block if not symbol.name.startswith(("std::", "_"))]
    while block:
        symbols = {**{symbol.name: symbol for symbol in block}, **symbols}
        block = None if block.function else block.superblock
    chosen = list(symbols.values()) + choose.sample(in_file, min(len(in_file), LIMIT // 8))
    return some([of_symbol(symbol, rust) for symbol in chosen if symbol is symbols.get(symbol.name, symbol)])


def of_globals():
    listing = gdb.execute("info variables -q -n " + gdb.convenience_variable("globals").string(), to_string=True)
    names = re.findall(r"^\d+:\t(?!static).*?([\w:]+)(?:\[\d*\])*;$", listing, re.M)
    symbols = filter(None, map(gdb.lookup_global_symbol, choose.sample(names, min(len(names), LIMIT))))
    return some([of_symbol(symbol, False) for symbol in symbols])


def main():
    entries, seen, frame = [], set(), gdb.newest_frame()
    while frame:
        frame.select()
        inlined = frame.type() == gdb.INLINE_FRAME
        key = (frame.pc(), frame.name())
        if key not in seen and frame.function() and frame.type() != gdb.TAILCALL_FRAME:
            seen.add(key)
            depth, outer = 0, frame
            while inlined and outer.type() == gdb.INLINE_FRAME:
                depth, outer = depth + 1, outer.older()
            entries.append({"pc": frame.pc(), "depth": depth, "answers": of_frame(frame)})
        frame = frame.older()
    if gdb.convenience_variable("globals") is not None:
        entries.append({"answers": of_globals()})
    print("expressions", json.dumps(entries))


main()
