"""Inputs that a change leaves alone: an exported image's base, and a large entry of `files`."""

import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from benchmarks.lab import BASES, IMAGEBUILD, Lab, in_turn, timed
from benchmarks.tool import PEAK_MEMORY
from demo import engine

_BASE_BYTES = 3e9
_FILE_BYTES = 300e6
_EXPORTS = {
    "layered": ("--format=sif", "--layered"),
    "sif": ("--format=sif",),
    "sqsh": ("--format=sqsh",),
}


def exports(lab: Lab, debian: str, scale: float, rounds: int) -> None:
    """Each round changes one component, and converts the image in each way."""
    if not shutil.which("apptainer"):
        raise SystemExit("The exports need apptainer and mksquashfs on the PATH.")
    base = _large_base(lab, debian, scale)
    lab.measure("export/base", lambda: _size_of(base))
    # This converts the base. If more rounds follow in a later sitting, it must be done again.
    if f"export/{rounds}/layered" not in lab.figures:
        lab.figures.pop("export/0/first layered", None)
        lab.measure("export/0/first layered", partial(_convert, lab, base, 0, "layered"))
    for number in range(1, rounds + 1):
        for name in in_turn([*_EXPORTS, "apptainer"], number):
            lab.measure(f"export/{number}/{name}", partial(_convert, lab, base, number, name))
    lab.forget("export")
    shutil.rmtree(lab.folder / "export", ignore_errors=True)


def _large_base(lab: Lab, debian: str, scale: float) -> str:
    small = lab.base(debian, "export")
    large = f"{small}-distinct"
    if not engine.has(large):
        engine.build(BASES / "distinct", large, PARENT=small, BYTES=str(int(_BASE_BYTES * scale)))
    return large


def _size_of(image: str) -> int:
    return int(engine.client().api.inspect_image(image)["Size"])


def _convert(lab: Lab, base: str, number: int, name: str) -> dict[str, float]:
    """The build is not timed. An export's time includes the checks that it runs again."""
    folder = lab.folder / "export"
    components = {
        "stable": {"build": 'cat /usr/bin/[a-m]* >"$PREFIX/data" 2>/dev/null || true'},
        "changed": {"build": f'{{ cat /usr/bin/bash; echo {number}; }} | tail -n +2 >"$PREFIX/a"'},
    }
    recipe = lab.recipe("export", folder, {"base": {"image": base}, "components": components})
    run = partial(
        timed,
        cwd=folder,
        IMAGEBUILD_HOME=str(lab.home("export")),
        APPTAINER_CACHEDIR=str(folder / "cache"),
        APPTAINER_TMPDIR=str(folder),
    )
    [built] = json.loads(run([*IMAGEBUILD, "build", recipe, "--json"])[1])["recipes"]
    output = folder / "output"
    if name == "apptainer":
        seconds, _ = run(["apptainer", "build", output, f"docker-daemon:{built['image']}"])
    else:
        seconds, _ = run([*IMAGEBUILD, "export", recipe, f"--output={output}", *_EXPORTS[name]])
    if name != "sqsh":
        _, said = run(["apptainer", "exec", "--userns", output, "tail", "-c9", "/opt/changed/a"])
        if not said.endswith(f"{number}\n"):
            raise SystemExit(f"The {name} file lacks the change.")
    size = output.stat().st_size
    output.unlink()
    return {"all": seconds, "bytes": size}


def files(lab: Lab, debian: str, scale: float, rounds: int) -> None:
    """An unchanged build of a component with three checks, whose script reads one of `files`."""
    base = lab.base(debian, "files")
    for number in range(1, rounds + 1):
        for name, size in in_turn([("large", int(_FILE_BYTES * scale)), ("small", 1)], number):
            work = partial(_unchanged, lab, base, lab.folder / "files" / name, size)
            lab.measure(f"files/{number}/{name}", work)
    lab.forget("files")
    shutil.rmtree(lab.folder / "files", ignore_errors=True)


def _unchanged(lab: Lab, base: str, folder: Path, size: int) -> dict[str, float]:
    scripts = ('test -s "$PREFIX/sum"', 'bash "$FILES/check.bash"', "ls /")
    vendor = {
        "build": 'sha256sum <"$FILES/bundle" >"$PREFIX/sum"',
        "files": ["bundle", "check.bash"],
        "checks": [{"name": f"check {n}", "run": script} for n, script in enumerate(scripts)],
    }
    # With targets, each file is also searched for the name of their variable.
    document = {"base": {"image": base}, "gpu_targets": ["gfx942"], "components": {"v": vendor}}
    recipe = lab.recipe("files", folder, document)
    (folder / "check.bash").write_text('grep -q . "$PREFIX/sum"\n')
    if not (folder / "bundle").exists():
        (folder / "bundle").write_bytes(os.urandom(size))
    command = [sys.executable, "-c", PEAK_MEMORY, *IMAGEBUILD, "build", recipe]
    run = partial(timed, command, folder, IMAGEBUILD_HOME=str(lab.home("files")))
    first, first_peak = run()
    seconds, peak = run()
    return {"all": seconds, "MB": int(peak), "before": first, "MB before": int(first_peak)}
