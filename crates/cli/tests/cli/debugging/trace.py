"""For GDB: runs `main` an instruction at a time, and prints `at LINE PC NAME=VALUE...` before each."""

import gdb


def variables(frame: gdb.Frame) -> list[str]:
    found, block = [], frame.block()
    while block:
        for symbol in block:
            if not (value := symbol.value(frame)).is_optimized_out:
                found.append(f"{symbol.name}={int(value)}")
        block = None if block.function else block.superblock
    return found


gdb.execute("set suppress-cli-notifications on")
gdb.execute("break main")
gdb.execute("continue" if gdb.selected_inferior().pid else "run")
for _ in range(5000):
    frame = gdb.newest_frame()
    place = frame.find_sal()
    if frame.name() == "main" and "return" in gdb.execute(f"list {place.line},{place.line}", to_string=True):
        break
    if place.symtab and place.symtab.filename.endswith("loops.c") and frame.function():
        print("at", place.line, hex(frame.pc()), *variables(frame))
    gdb.execute("stepi", to_string=True)
