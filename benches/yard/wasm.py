"""WebAssembly input: C to wasm32, then the product, or wasm2c and clang for the target."""

import os
import shutil
from pathlib import Path

from .build import CLANG, CLANG_LEVEL, SECTIONS, BackEnd, cpu_ms, front_end_flags
from .corpus import RUNTIME, Program, call

# What wabt 1.0.32 translates. newlib's headers do not know wasm32's byte order.
WASM_FLAGS = ["--target=wasm32", "-mcpu=mvp", "-mbulk-memory", "-msign-ext",
              "-mnontrapping-fptoint", "-D__IEEE_LITTLE_ENDIAN"]
# Every access is checked against the memory's size, and every call against a depth limit.
CHECKS = ["-DWASM_RT_MEMCHECK_SIGNAL_HANDLER=0", "-DWASM_RT_USE_STACK_DEPTH_COUNT=1"]


def make_module(program: Program, goal: str, folder: Path) -> Path:
    clang = [CLANG, *WASM_FLAGS, CLANG_LEVEL[goal], *front_end_flags(), *program.flags(), "-c"]
    for name, source in program.sources().items():
        call(*clang, "-xc", source, "-o", folder / f"{name}.obj")
    call(*clang, "-ffreestanding", RUNTIME / "string.c", "-o", folder / "string.lib")
    module = folder / "module.wasm"
    call("wasm-ld-22", "--no-entry", "--export=bench_main", "--import-undefined", "--strip-all",
         *sorted(folder.glob("*.obj")), "--start-lib", folder / "string.lib", "--end-lib",
         "-o", module)
    return module


def compile(program: Program, back_end: BackEnd, folder: Path) -> tuple[float, float]:
    """As BackEnd.compile. The time is that from module.wasm to the object."""
    module, source = make_module(program, back_end.goal, folder), folder / "module.c"
    translating = cpu_ms("wasm2c", "--module-name=module", module, "-o", source)
    wabt_headers = str(Path(shutil.which("wasm2c") or "").resolve().parent.parent / "include")
    clang = [*back_end.target.clang(), CLANG_LEVEL[back_end.goal], *front_end_flags(), *SECTIONS,
             *CHECKS, f"-I{RUNTIME}", f"-I{folder}", "-idirafter", wabt_headers, "-c"]
    call(*clang, RUNTIME / "wasm-host.c", "-o", folder / "host.support.o")
    compiling = cpu_ms(*clang, source, "-o", folder / "module.prog.o")
    return translating + compiling, cpu_ms(*clang, "-xc", os.devnull, "-o", folder / "empty.o")


def compile_with_product(program: Program, back_end: BackEnd, folder: Path) -> tuple[float, float]:
    """As `compile`, with every check on. Unless it has its own, its helpers are those that wasm2c gets."""
    target, empty = back_end.target, folder / "empty.wat"
    empty.write_text("(module)")
    options = ["--helpers", "all" if back_end.own_runtime else "none", "--header", folder / "module.h"]
    options += ["--ram", str(back_end.ram)] if back_end.ram else []
    module = make_module(program, back_end.goal, folder)
    total = cpu_ms(*back_end.command(module, folder / "module.prog.o"), *options)
    call(*target.clang(), CLANG_LEVEL[back_end.goal], *front_end_flags(), *SECTIONS, f"-I{RUNTIME}",
         f"-I{folder}", "-c", RUNTIME / "wasm-product-host.c", "-o", folder / "host.support.o")
    return total, cpu_ms(*back_end.command(empty, folder / "empty.o"))
