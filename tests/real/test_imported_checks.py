"""An imported stack keeps the checks of its entries, and passes them, on the stand-ins."""

import tarfile

import pytest

from tests.support.importing import imported
from tests.support.stack import Standins

VERSIONS = {
    "ucx": "1.18.0",
    "openmpi": "4.1.6",
    "rccl": "7.1.0",
    "rccl-tests": "1.0",
    "anp": "1.3.0",
}
MPI = r"""
    ARG BASE
    FROM $BASE
    RUN apt-get update && apt-get install -y --no-install-recommends \
        g++ make cmake libfmt-dev libboost-dev libibverbs-dev
    ENV PATH=$PATH:/opt/rocm/bin OPAL_PREFIX=/opt/mpi
    ADD ucx-1.18.0.tar.gz /src
    RUN cd /src/ucx-1.18.0 && ./configure --prefix=/opt/ucx --with-rocm=/opt/rocm && make install
    ADD openmpi-4.1.6.tar.gz /src
    RUN cd /src/openmpi-4.1.6 \
     && ./configure --prefix=/opt/mpi --with-ucx=/opt/ucx --disable-mpi-fortran && make install
    ADD rccl-7.1.0.tar.gz /src
    RUN cd /src/rccl-7.1.0 && cmake -B build/release -DROCM_PATH=/opt/rocm -DGPU_TARGETS=gfx942 \
        -DCMAKE_INSTALL_PREFIX=/opt/rocm . && make -C build/release {target}
    ADD rccl-tests-1.0.tar.gz /src
    RUN cd /src/rccl-tests-1.0 && make MPI=1 MPI_HOME=/opt/mpi GPU_TARGETS=gfx942 {more}
    """
INSTALLED = MPI.format(
    target="install", more="NCCL_HOME=/opt/rocm && cp build/*_perf /usr/local/bin"
)
INSTALLED += "ENV LD_LIBRARY_PATH=/opt/mpi/lib:/opt/ucx/lib:/opt/rocm/lib\n"
# Here a launcher sets the search paths.
IN_PLACE = MPI.format(target="", more="NCCL_HOME=/src/rccl-7.1.0/build/release")
IN_PLACE += """ADD anp-1.3.0.tar.gz /src
    RUN make -C /src/anp-1.3.0 RCCL_HOME=/src/rccl-7.1.0
    """


@pytest.mark.parametrize(
    ("dockerfile", "own"),
    [(INSTALLED, "GPU code"), (IN_PLACE, "plugin")],
    ids=["installed", "in-place"],
)
def test_the_entries_checks_pass(project, bases, tmp_path, dockerfile, own):
    standins = Standins(tmp_path)
    for name, version in VERSIONS.items():
        with tarfile.open(project.folder / f"{name}-{version}.tar.gz", "w:gz") as tar:
            tar.add(standins.tree(name, version), f"{name}-{version}")
    imported(project, dockerfile, f"--build-arg=BASE={bases.new(parent='vendor')}")
    results = {each["name"]: each["result"] for each in project.build().expect(0).recipe["checks"]}
    passed = {name for name, result in results.items() if result == "pass"}
    assert {
        "ROCm module",
        "uses our UCX",
        "two-rank exchange",
        own,
    } <= passed
    assert results["all-reduce"] == "skip"
