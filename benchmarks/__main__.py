"""`python -m benchmarks`: measures what is not measured yet, and prints the results."""

import argparse
from pathlib import Path

from benchmarks import lab, real, report, scaled, tool
from benchmarks.contenders import Imagebuild, Linear, MultiStage
from demo import debian

PARTS = ("tool", "scaled", "real")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append")
parser.add_argument("--contender", choices=report.NAMES, action="append", help="only these")
parser.add_argument(
    "--folder", type=Path, default=lab.ROOT / ".cache/benchmark", help="of this run"
)
parser.add_argument("--scale", type=float, default=1, help="below 1, to try the benchmark itself")
given = parser.parse_args()

parts, minimal = given.only or PARTS, debian.ensure_image()
with lab.opened(given.folder.absolute(), minimal) as run:
    scale = run.measure("scale", lambda: given.scale)
    entered = (Imagebuild(run, "sdk"), Imagebuild(run, "buildx"), Linear(run), MultiStage(run))
    everyone = dict(zip(report.NAMES, entered, strict=True))
    contenders = {name: everyone[name] for name in given.contender or everyone}
    if "tool" in parts:
        tool.run(run, minimal, scale)
    if "scaled" in parts:
        scaled.run(run, contenders, minimal, scale)
    if "real" in parts:
        real.run(run, contenders)
    run.forget_images()
print(*report.lines(run.figures), sep="\n")
