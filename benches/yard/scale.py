"""Compiles inputs of several shapes at two sizes, and shows how time and memory grow."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .build import M4, TARGETS, BackEnd, cpu_ms, target_named
from .corpus import call
from .shapes import SHAPES


def measure(back_end: BackEnd, source: Path) -> tuple[float, float]:
    """Milliseconds of CPU time, and megabytes of memory."""
    command, peak = back_end.command(source, source.with_suffix(".o")), source.with_suffix(".peak")
    call("time", "-f", "%M", "-o", peak, *command)
    return cpu_ms(*command), int(peak.read_text()) / 1024


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", type=target_named, default=M4, help=f"one of {', '.join(t.cpu for t in TARGETS)}")
    add("--goal", choices=["none", "size", "speed"], default="speed", help="default: speed")
    add("--only", choices=SHAPES, action="append", help="just this shape; may be repeated")


def main(options: Namespace) -> int:
    back_end = BackEnd("product", options.target, options.goal, product=options.product)
    print(f"{'shape':18}{'count':>8}{'ms':>9}{'MB':>8}{'x time':>8}{'x MB':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only or SHAPES:
            (generate, count), source, figures = SHAPES[name], Path(scratch, name), []
            for size in (count // 10, count):
                source.write_text(generate(size))
                figures.append(measure(back_end, source))
            (small_ms, small_mb), (ms, mb) = figures
            print(f"{name:18}{count:8}{ms:9.0f}{mb:8.0f}{ms / small_ms:8.1f}{mb / small_mb:8.1f}", flush=True)
    return 0
