"""A small change on the containerd image store, in the second engine that the tests can start.

It needs root. This module runs itself again in a network namespace and a mount namespace.
"""

import importlib
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import small_change
from benchmarks.contenders import Contender, Imagebuild, Linear
from benchmarks.lab import ROOT, Lab, timed

# By name, since the tests have no type annotations.
_engines = importlib.import_module("tests.support.engines")


def figures(lab: Lab, debian: str, rounds: int) -> Any:
    """The figures of all rounds. The engine is new each time, so they cannot be resumed."""
    base = lab.base(debian, "containerd")
    _engines.prepare("containerd")
    # Not in the run's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="engine-") as scratch:
        timed(["docker", "save", "--output", f"{scratch}/base.tar", base], ROOT)
        inside = [sys.executable, "-m", __name__, scratch, base, rounds]
        timed(["unshare", "--net", "--mount", *inside], ROOT)
        return json.loads(Path(scratch, "figures.json").read_text())


def measure(folder: Path, base: str, rounds: int) -> None:
    """Leaves figures.json in the folder, with the times on the engine at DOCKER_HOST."""
    lab = Lab(folder, registry="", mark="containerd", figures={})
    entries: dict[str, tuple[Contender, str]] = {
        "imagebuild": (Imagebuild(lab, "imagebuild", with_cache=False), base),
        "linear": (Linear(lab, "linear"), base),
    }
    small_change.run(lab, "containerd", entries, rounds)


def _inside(folder: Path, base: str, rounds: int) -> None:
    with _engines.started("containerd", folder):
        os.environ["IMAGEBUILD_NETWORK"] = "host"
        timed(["docker", "load", "--input", "base.tar"], folder)
        measure(folder, base, rounds)


if __name__ == "__main__":
    _inside(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
