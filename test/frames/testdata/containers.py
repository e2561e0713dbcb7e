# For gdb: prints, as JSON, what its pretty-printers make of each variable in each frame.
import itertools
import json
import re

import gdb

ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
# The printers whose children are elements, and those whose one child is the value that they hold.
CONTAINER = re.compile(
    r"std::(__\w+::)*(vector|deque|list|forward_list|stack|queue|priority_queue|span|tuple|(unordered_)?(multi)?(map|set))<"
    r"|(alloc|std)::[\w:]*::(Vec|VecDeque|HashMap|HashSet|BTreeMap|BTreeSet)<|&(mut )?\[")
HOLDER = re.compile(r"std::(optional|variant|atomic|unique_ptr|shared_ptr)<|(alloc|core)::\w+::(Rc|Arc|Cell|RefCell|Ref|RefMut)<")


def text(printed):
    if hasattr(printed, "length"):
        if not 0 <= printed.length <= 200:
            return {}
        printed = gdb.selected_inferior().read_memory(printed.address, printed.length).tobytes().decode() if printed.length else ""
    if len(printed) > 200 or not all(" " <= c <= "~" or c in ESCAPES for c in printed):
        return {}
    return {"Text": '"' + "".join(ESCAPES.get(c, c) for c in printed) + '"'}


def container(printer, name, depth):
    is_map = re.match(r"[\w:]*(map|Map)<", name)
    children = [child for _, child in itertools.islice(printer.children(), 202)]
    items = children[1::2] if is_map else children
    node = {"Container": True, "Items": [tree(item, depth + 1) for item in items[:100]]}
    if is_map:
        node["Keys"] = [tree(key, depth + 1) for key in children[:200:2]]
    stated = re.search(r"(?:length |with |size=)(\d+)", str(printer.to_string()))
    if stated or len(children) < 202:
        node["Length"] = int(stated[1]) if stated else len(items)
    return node


def holder(printer, name, depth):
    children = dict(itertools.islice(printer.children(), 3))
    node = {"Container": True}
    counts = re.search(r"use count \d+, weak count \d+|strong=\d+, weak=\d+|\[index \d+\]", str(printer.to_string()))
    if counts:
        node["Says"] = counts[0].replace("=", " ")
    if "get()" in children:
        node.update(pointer(children["get()"], depth))
    elif re.search(r"c<(str|\[|dyn )", name):
        pass  # of an unsized value, the printer shows only the first element
    elif children:
        node["Holds"] = tree(next(iter(children.values())), depth)
    elif name.startswith("std::optional") and "no contained" in printer.to_string():
        node["Text"] = "std::nullopt"
    return node


def pointer(value, depth):
    node = {"Says": hex(int(value))}
    if int(value) and value.type.strip_typedefs().target().strip_typedefs().code != gdb.TYPE_CODE_VOID:
        node["Target"] = tree(whole(value.dereference()), depth + 1)
    return node


def whole(value):
    return value.cast(value.dynamic_type) if value.dynamic_type != value.type else value


def label(field):
    if not field.is_base_class:
        return field.name
    return "<%s>" % (re.sub("<.*>", "<...>", field.name) if len(field.name) > 48 else field.name)


def describe(value, depth):
    if isinstance(value, bool):
        return {"Text": str(value).lower()}
    kind = value.type.strip_typedefs().unqualified()
    name = kind.name or ""
    if kind.code in REFERENCES:
        return tree(whole(value.referenced_value()), depth)
    if kind.code == gdb.TYPE_CODE_PTR:
        return pointer(value, depth) if depth == 0 or name.startswith("alloc::boxed") else {"Says": hex(int(value))}
    if kind.code == gdb.TYPE_CODE_BOOL and int(value) <= 1:
        return {"Text": str(bool(value)).lower()}
    if name == "()":
        return {"Text": name}
    if kind.code == gdb.TYPE_CODE_INT:
        return {"Number": str(int(value))}
    if kind.code != gdb.TYPE_CODE_STRUCT:
        return {}
    printer = gdb.default_visualizer(value)
    if printer and getattr(printer, "display_hint", str)() == "string":
        return text(printer.to_string()) if not re.search(r"<(wchar_t|char16_t|char32_t)", name) else {}
    if printer and CONTAINER.match(name):
        return container(printer, name, depth)
    if printer and HOLDER.match(name):
        return holder(printer, name, depth)
    fields = [f for f in kind.fields() if hasattr(f, "bitpos") and f.name and not f.artificial]
    if kind.dynamic or any(f.artificial and not f.name for f in kind.fields()):
        return {"Case": fields[0].name, "Holds": tree(value[fields[0]], depth)}
    if fields and fields[0].name == "__0":
        return {"Items": [tree(value[f], depth + 1) for f in fields]}
    return {"Fields": {label(f): tree(value[f], depth + 1) for f in fields}}


def tree(value, depth):
    global budget
    budget -= 1
    try:
        return describe(value, depth) if depth <= 6 and budget > 0 else {}
    except Exception:  # what is optimized out or not yet constructed
        return {}


def variables(frame):
    global budget
    found = {}
    try:
        block = frame.block()
    except RuntimeError:
        return found
    while block and not block.is_static:
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument) and symbol.name not in found:
                budget = 500
                try:
                    found[symbol.name] = tree(symbol.value(frame), 0)
                except gdb.error:
                    found[symbol.name] = {}
        block = None if block.function else block.superblock
    return found


frames = []
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame = gdb.newest_frame()
    while frame and frame.level() < 120:
        frame.select()
        holding, depth = frame, 0
        while holding.type() == gdb.INLINE_FRAME:
            holding, depth = holding.older(), depth + 1
        frames.append({"Thread": thread.ptid[1], "PC": frame.pc(), "SP": int(frame.read_register("sp")), "Depth": depth, "Variables": variables(frame)})
        frame = frame.older()
print("containers", json.dumps(frames))
