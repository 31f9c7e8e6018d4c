"""What imagebuild itself costs: an unchanged release, memory, and planning many components."""

import json
import os
import shutil
import statistics
import subprocess
import tarfile
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from benchmarks.lab import IMAGEBUILD, Lab, timed


def run(lab: Lab, debian: str, scale: float) -> None:
    base = lab.base(debian, "scaled")
    lab.measure("tool/unchanged push", partial(_unchanged_push, lab, base))
    for count in (20, 200):
        lab.measure(f"tool/plan {count}", partial(_plan, lab, base, count))
    lab.measure("tool/memory", partial(_memory, lab, base, scale))


def _recipe(lab: Lab, base: str, components: dict[str, Any]) -> Path:
    path = lab.folder / "tool" / f"bench-{lab.mark}.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump({"base": {"image": base}, "components": components}))
    return path


def _unchanged_push(lab: Lab, base: str) -> float:
    recipe, home = _recipe(lab, base, {"a": {"build": 'touch "$PREFIX/a"'}}), lab.folder / "home"
    command = [
        *IMAGEBUILD,
        "build",
        recipe,
        "--push",
        f"--repository={lab.registry}/release",
        "--json",
    ]
    timed(command, recipe.parent, IMAGEBUILD_HOME=str(home))
    lab.forget_images()
    times = []
    for _ in range(5):
        shutil.rmtree(home)
        seconds, said = timed(command, recipe.parent, IMAGEBUILD_HOME=str(home))
        [result] = json.loads(said)["recipes"]
        if (
            result["published"]
            or subprocess.run(
                ["docker", "inspect", result["image"]], capture_output=True
            ).returncode
            == 0
        ):
            raise SystemExit("The unchanged release was pulled or published again.")
        times.append(seconds)
    return statistics.median(times)


def _plan(lab: Lab, base: str, count: int) -> float:
    """Each component needs one other, in a tree."""
    needs = ([f"c{(number - 1) // 4}"] * bool(number) for number in range(count))
    components = {
        f"c{n}": {"build": f'echo {n} >"$PREFIX/a"', "needs": each} for n, each in enumerate(needs)
    }
    recipe = _recipe(lab, base, components)
    return statistics.median(
        timed([*IMAGEBUILD, "plan", recipe], recipe.parent)[0] for _ in range(3)
    )


def _memory(lab: Lab, base: str, scale: float) -> int:
    """Its peak in MB, over a 5 GB archive and a step that prints 500 MB."""
    script = f'head -c {int(500e6 * scale)} < <(yes "$(printf %0200d 0)"); touch "$PREFIX/a"'
    recipe = _recipe(lab, base, {"large": {"file": "large.tar", "build": script}})
    archive = recipe.with_name("large.tar")
    with tarfile.open(archive, "w") as tar, Path("/dev/zero").open("rb") as zeros:
        member = tarfile.TarInfo("large/zeros")
        member.size = int(5e9 * scale)
        tar.addfile(member, zeros)
    env = os.environ | {"IMAGEBUILD_HOME": str(lab.folder / "home")}
    command = [*IMAGEBUILD, "build", str(recipe), f"--source-dir={recipe.parent}"]
    _, status, usage = os.wait4(
        subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL).pid, 0
    )
    archive.unlink()
    shutil.rmtree(lab.folder / "home")
    if status:
        raise SystemExit("The build with a large archive failed.")
    return usage.ru_maxrss >> 10
