"""`python -m benchmarks`: measures what is not measured yet, and prints the results."""

import argparse
import compileall
import subprocess
from pathlib import Path

from benchmarks import (
    air_gap,
    containerd,
    edit_loop,
    lab,
    large_inputs,
    many_files,
    real,
    report,
    scaled,
    small_change,
    tool,
)
from benchmarks.contenders import CONTENDERS
from demo import debian

PARTS = (
    "tool",
    "years",
    "air-gap",
    "base",
    "files",
    "export",
    "many",
    "scaled",
    "real",
    "dev",
    "edit",
    "containerd",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append", help="by default, all but containerd")
parser.add_argument(
    "--contender", choices=CONTENDERS, action="append", help="only these, in scaled, real and edit"
)
parser.add_argument("--rounds", type=int, default=3, help="counting those of earlier sittings")
parser.add_argument(
    "--folder", type=Path, default=lab.ROOT / ".cache/benchmark", help="of this run"
)
parser.add_argument("--scale", type=float, default=1, help="below 1, to try the benchmark itself")
given = parser.parse_args()

parts = given.only or PARTS[:-1]
on_scaled = given.contender or ["imagebuild", "linear", "multi-stage"]
on_real = given.contender or ["linear", "imagebuild"]
entered = {
    *(on_scaled if {"scaled", "edit"} & {*parts} else ()),
    *(on_real if "real" in parts else ()),
    *(["multi-stage"] if "many" in parts else ()),
}
if entered & {"multi-stage", "buildx"} and subprocess.call(["docker", "buildx", "version"]):
    raise SystemExit("A contender needs buildx. Install it, or choose others with --contender.")
compileall.compile_dir(lab.ROOT / "imagebuild", quiet=1)  # as an installed package is

minimal = debian.ensure_image()
with lab.opened(given.folder.absolute(), minimal) as run:
    scale = run.measure("scale", lambda: given.scale)
    if "tool" in parts:
        tool.run(run, minimal, scale)
    if "years" in parts:
        tool.over_years(run, minimal, scale)
    if "air-gap" in parts:
        air_gap.run(run, scale)
    if "base" in parts:
        small_change.on_a_larger_base(run, minimal, scale, given.rounds)
    if "files" in parts:
        large_inputs.files(run, minimal, scale, given.rounds)
    if "export" in parts:
        large_inputs.exports(run, minimal, scale, given.rounds)
    if "many" in parts:
        many_files.run(run, minimal, scale, given.rounds)
    if "scaled" in parts:
        scaled.run(run, on_scaled, minimal, scale, given.rounds)
    if "real" in parts:
        real.run(run, on_real)
    if "dev" in parts:
        edit_loop.own_time(run, minimal, scale, given.rounds)
    if "edit" in parts:
        edit_loop.real(run, given.rounds, with_peer="multi-stage" in on_scaled)
    if "containerd" in parts:
        run.measure("containerd", lambda: containerd.figures(run, minimal, given.rounds))
print(*report.lines(run.figures), sep="\n")
