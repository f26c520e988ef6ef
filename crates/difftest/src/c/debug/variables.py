"""For GDB: prints each variable of each frame, wherever the program calls `stop` or has a marker.

A line is `value STOP FUNCTION:LINE:NAME PATH VALUE`, one for each scalar in a variable that can be read.
"""

from collections.abc import Iterator

import gdb

STOPS = 80
MARKERS = ("sev", "pause")


def scalars(value: gdb.Value, path: str) -> Iterator[tuple[str, str]]:
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_ARRAY:
        for index in range(kind.range()[1] + 1):
            yield from scalars(value[index], f"{path}[{index}]")
    elif kind.code == gdb.TYPE_CODE_STRUCT:
        for field in kind.fields():
            if field.name:
                yield from scalars(value[field], f"{path}.{field.name}")
    elif not value.is_optimized_out:
        number = int(value)
        if number.to_bytes(kind.sizeof, "little", signed=number < 0).strip(b"\xaa") == b"":
            # It may be what -ftrivial-auto-var-init gives a variable that is not set yet.
            yield path, "unset"
        elif kind.code == gdb.TYPE_CODE_PTR:
            # Addresses differ from one build to the next, but the globals that they are in do not.
            name = value.format_string(symbols=True).partition("<")[2].rstrip(">").split("+")[0]
            yield path, name if name.startswith("g_") else "address" if number else "null"
        else:
            yield path, str(number)


def show(stop: int, frame: gdb.Frame) -> None:
    block = frame.block()
    while block:
        for symbol in block:
            if (symbol.is_variable or symbol.is_argument) and symbol.addr_class != gdb.SYMBOL_LOC_STATIC:
                try:
                    for path, text in scalars(symbol.value(frame), "."):
                        print("value", stop, f"{frame.name()}:{symbol.line}:{symbol.name}", path, text)
                except gdb.error:
                    pass
        block = None if block.function else block.superblock


def break_at_markers(name: str) -> None:
    for symbol in (gdb.lookup_global_symbol(name), *gdb.lookup_static_symbols(name)):
        if symbol:
            block = gdb.block_for_pc(int(symbol.value().address))
            while not block.superblock.is_static:
                block = block.superblock
            for line in gdb.selected_frame().architecture().disassemble(block.start, block.end - 1):
                if line["asm"].strip() in MARKERS:
                    gdb.Breakpoint(f"*{line['addr']}", internal=True).silent = True


def main() -> None:
    gdb.execute("set print frame-arguments none")
    if not gdb.selected_inferior().pid:
        gdb.execute("starti")
    gdb.Breakpoint("*stop", internal=True).silent = True
    for name in ("main", *(f"func_{number}" for number in range(200))):
        break_at_markers(name)
    for stop in range(STOPS):
        gdb.execute("continue")
        place = int(gdb.parse_and_eval("*(short *)&place"))
        print("stop", stop, place)
        if place == 0:
            break
        frame = gdb.newest_frame()
        while frame:
            if (frame.name() or "").startswith("func_"):
                show(stop, frame)
            frame = frame.older()


main()
