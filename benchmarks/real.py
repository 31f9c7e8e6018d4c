"""A cold build of `debian-rocm`, and then a patch to one file of Open MPI on a fresh runner."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.contenders import CONTENDERS, Caching, Contender, Figure
from benchmarks.lab import Lab
from demo import debian

_PATCH = """\
--- a/ompi/mpi/c/init.c
+++ b/ompi/mpi/c/init.c
@@ -0,0 +1 @@
+const char benchmark_patch[] = "one file";
"""


def run(lab: Lab, names: Sequence[str]) -> None:
    for name in names:
        contender = CONTENDERS[name](lab, f"real-{name}")
        lab.measure(f"real/{name}/cold", partial(_cold, contender))
        if isinstance(contender, Caching):
            lab.measure(f"real/{name}/patch", partial(_patched, contender))
        lab.forget(contender.owner)


def _cold(contender: Contender) -> Figure:
    return contender.build(_recipe(contender, []))


def _patched(contender: Caching) -> Figure:
    contender.become_fresh()
    return contender.build(_recipe(contender, ["one-file.patch"]))


def _recipe(contender: Contender, patches: list[str]) -> Path:
    lab, owner = contender.lab, contender.owner
    document = {
        "extends": "debian-rocm",
        "base": {"image": lab.base(debian.ROCM_IMAGE, owner)},
        "components": {"openmpi": {"patches": patches}, "probe": None},
    }
    path = lab.recipe(owner, lab.folder / "real", document)
    path.with_name("one-file.patch").write_text(_PATCH)
    return path
