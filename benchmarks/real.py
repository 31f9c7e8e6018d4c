"""A cold build of `debian-rocm`, and then a patch to one file of Open MPI on a fresh runner."""

from functools import partial
from pathlib import Path

import yaml

from benchmarks.contenders import Caching, Contender, Figure
from benchmarks.lab import Lab
from demo import debian

_PATCH = """\
--- a/ompi/mpi/c/init.c
+++ b/ompi/mpi/c/init.c
@@ -0,0 +1 @@
+const char benchmark_patch[] = "one file";
"""


def run(lab: Lab, contenders: dict[str, Contender]) -> None:
    for name, contender in contenders.items():
        base = lab.base(debian.ROCM_IMAGE, f"real-{name}")
        lab.measure("real/instruction", partial(lab.seconds_for_an_instruction, base))
        lab.measure(f"real/{name}/cold", partial(contender.build, _recipe(lab, base, [])))
        if isinstance(contender, Caching):
            lab.measure(f"real/{name}/patch", partial(_patched, contender, base))


def _patched(contender: Caching, base: str) -> Figure:
    contender.become_fresh()
    return contender.build(_recipe(contender.lab, base, ["one-file.patch"]))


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
