"""What imagebuild itself costs: an unchanged release, a long history, a large plan, and memory."""

import json
import shutil
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.lab import IMAGEBUILD, Lab, timed
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.recipe.revision import Revision
from imagebuild.release.history import ReleaseLog
from imagebuild.release.recording import Author

_OWNER = "tool"
# A child starts with its parent's peak, so the parent has to be a small one.
_PEAK_MEMORY = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def run(lab: Lab, debian: str, scale: float) -> None:
    base = lab.base(debian, _OWNER)
    lab.measure("tool/unchanged push", partial(_unchanged_push, lab, base))
    lab.measure("tool/history", partial(_long_history, lab, base))
    lab.measure("tool/plan", partial(_plan, lab, base))
    lab.measure("tool/memory/source", partial(_with_a_large_source, lab, base, scale))
    lab.measure("tool/memory/layer", partial(_with_a_large_layer, lab, base, scale))


def _recipe(lab: Lab, base: str, components: dict[str, Any]) -> Path:
    document = {"base": {"image": base}, "components": components}
    return lab.recipe(_OWNER, lab.folder / "tool", document)


def _timed(lab: Lab, *command: object) -> tuple[float, str]:
    return timed(command, lab.folder / "tool", IMAGEBUILD_HOME=str(lab.home(_OWNER)))


def _unchanged_push(lab: Lab, base: str) -> list[float]:
    recipe = _recipe(lab, base, {"a": {"build": 'touch "$PREFIX/a"'}})
    command = [*IMAGEBUILD, "build", recipe, "--push", f"--repository={lab.registry}/release"]
    _timed(lab, *command)
    lab.forget(_OWNER)
    times = []
    for _ in range(5):
        seconds, said = _timed(lab, *command, "--json")
        [result] = json.loads(said)["recipes"]
        inspect = ["docker", "inspect", result["image"]]
        if result["published"] or subprocess.run(inspect, capture_output=True).returncode == 0:
            raise SystemExit("The unchanged release was pulled or published again.")
        shutil.rmtree(lab.home(_OWNER))
        times.append(seconds)
    return times


def _long_history(lab: Lab, base: str) -> list[float]:
    """`history` of 1,000 releases. One is built, and the others are more records of that image."""
    recipe = _recipe(lab, base, {"a": {"build": 'touch "$PREFIX/a"'}})
    repository = f"{lab.registry}/history"
    options = (recipe, f"--repository={repository}", "--json")
    [built] = json.loads(_timed(lab, *IMAGEBUILD, "build", *options, "--push")[1])["recipes"]
    lab.forget(_OWNER)

    history = ReleaseLog(Registry(print, lambda _: False), Reference.parse(repository), recipe.stem)
    for number in range(999):
        author = Author(recipe.stem, built["key"], "benchmark", (), Revision(None))
        history.add(author.record("release", built["digest"], tags={f"v{number}": None}))
    runs = [_timed(lab, *IMAGEBUILD, "history", *options) for _ in range(5)]
    if any(len(json.loads(said)["releases"]) != 1000 for _, said in runs):
        raise SystemExit("The history does not list 1,000 releases.")
    return [seconds for seconds, _ in runs]


def _plan(lab: Lab, base: str) -> list[float]:
    """Of 200 components. Each needs one other, in a tree."""
    needs = ([f"c{(number - 1) // 4}"] * bool(number) for number in range(200))
    components = {
        f"c{n}": {"build": f'echo {n} >"$PREFIX/a"', "needs": each} for n, each in enumerate(needs)
    }
    recipe = _recipe(lab, base, components)
    return [_timed(lab, *IMAGEBUILD, "plan", recipe)[0] for _ in range(5)]


def _with_a_large_source(lab: Lab, base: str, scale: float) -> int:
    """The peak in MB, over a 5 GB archive and a step that prints 500 MB."""
    script = f'head -c {int(500e6 * scale)} < <(yes "$(printf %0200d 0)"); touch "$PREFIX/a"'
    recipe = _recipe(lab, base, {"large": {"file": "large.tar", "build": script}})
    archive = recipe.with_name("large.tar")
    with tarfile.open(archive, "w") as tar, Path("/dev/zero").open("rb") as zeros:
        member = tarfile.TarInfo("large/zeros")
        member.size = int(5e9 * scale)
        tar.addfile(member, zeros)
    peak = _peak(lab, recipe, f"--source-dir={recipe.parent}")
    archive.unlink()
    return peak


def _with_a_large_layer(lab: Lab, base: str, scale: float) -> int:
    """The peak in MB, while a layer of 2 GB that does not compress is built and published."""
    script = f'head -c {int(2e9 * scale)} /dev/urandom >"$PREFIX/large"'
    recipe = _recipe(lab, base, {"large": {"build": script}})
    places = (f"--cache={lab.registry}/{_OWNER}", f"--repository={lab.registry}/large")
    return _peak(lab, recipe, "--push", *places)


def _peak(lab: Lab, *arguments: object) -> int:
    _, said = _timed(lab, sys.executable, "-c", _PEAK_MEMORY, *IMAGEBUILD, "build", *arguments)
    lab.forget(_OWNER)
    return int(said)
