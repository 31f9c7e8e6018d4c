"""A `path` source of many files, and a prefix of as many, against `COPY` under buildx."""

import shutil
from functools import partial

from benchmarks.contenders import Figure, Imagebuild
from benchmarks.lab import Lab, in_turn, timed

_FILES = 50_000
_OWNER = "many"
_IN_A_FOLDER = 100
_MAKE = (
    "for d in $(seq {folders}); do mkdir $d; for f in $(seq {files}); do "
    "echo {mark} $d $f >$d/$f.h; done; done"
)


def run(lab: Lab, debian: str, scale: float, rounds: int) -> None:
    """Every build is of files that the engine has not seen."""
    base = lab.base(debian, _OWNER)
    folders = max(1, round(_FILES * scale / _IN_A_FOLDER))
    for number in range(1, rounds + 1):
        for case in ("source", "prefix"):
            for name in in_turn(["imagebuild", "multi-stage"], number):
                mark = f"{lab.mark}-{number}-{name}"
                make = _MAKE.format(folders=folders, files=_IN_A_FOLDER, mark=mark)
                work = partial(_build, lab, base, case, name, make)
                lab.measure(f"many/{number}/{name}/{case}", work)
    lab.forget(_OWNER)


def _build(lab: Lab, base: str, case: str, contender: str, make: str) -> Figure:
    folder = lab.folder / _OWNER / case
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "source").mkdir(parents=True)
    script = f'cd "$PREFIX" && {make}'
    if case == "source":
        timed(["bash", "-c", make], folder / "source")
        script = 'ls >"$PREFIX/folders"'
    if contender == "imagebuild":
        components = {"many": {"path": "source", "build": script}}
        recipe = lab.recipe(_OWNER, folder, {"base": {"image": base}, "components": components})
        return Imagebuild(lab, _OWNER, with_cache=False).build(recipe)
    (folder / "Dockerfile").write_text(
        f"FROM {base} AS many\nCOPY source /source\nWORKDIR /source\n"
        f"RUN PREFIX=/opt/many && mkdir $PREFIX && {script}\n"
        f"FROM {base}\nCOPY --from=many /opt/many /opt/many\n"
    )
    return {"all": timed(["docker", "buildx", "build", "."], folder)[0]}
