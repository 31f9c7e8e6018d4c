"""A cold build of `debian-rocm`, and then a patch to one file of Open MPI on a fresh runner."""

from functools import partial
from pathlib import Path

import yaml

from benchmarks.contenders import Contender, Imagebuild
from benchmarks.lab import Lab

_PATCH = """\
--- a/ompi/mpi/c/init.c
+++ b/ompi/mpi/c/init.c
@@ -0,0 +1 @@
+const char benchmark_patch[] = "one file";
"""


def run(lab: Lab, contenders: dict[str, Contender]) -> None:
    base = lab.base("imagebuild.local/debian-rocm-base:trixie", "real")

    def time(contender: Contender, *, patched: bool) -> dict[str, float]:
        if patched:
            contender.build(_recipe(lab, base, []))
            contender.become_fresh()
        seconds = contender.build(_recipe(lab, base, ["one-file.patch"] * patched))
        return {"all": seconds} | (contender.steps if isinstance(contender, Imagebuild) else {})

    for name, contender in contenders.items():
        lab.measure(f"real/{name}/cold", partial(time, contender, patched=False))
        lab.measure(f"real/{name}/patch", partial(time, contender, patched=True))


def _recipe(lab: Lab, base: str, patches: list[str]) -> Path:
    folder = lab.folder / "real"
    folder.mkdir(exist_ok=True)
    (folder / "one-file.patch").write_text(_PATCH)
    components = {"openmpi": {"patches": patches}, "probe": None}
    path = folder / f"bench-{lab.mark}.yaml"
    path.write_text(
        yaml.safe_dump(
            {"extends": "debian-rocm", "base": {"image": base}, "components": components}
        )
    )
    return path
