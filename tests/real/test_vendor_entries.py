"""bnxt beside the real rdma-core, and rocshmem's check on code from the real hipcc."""

import pytest

from demo import sources
from demo.debian import ROCM_IMAGE
from tests.support import docker
from tests.support.project import ROOT, SOURCES
from tests.support.servers import FileServer
from tests.support.stack import Standins

pytestmark = pytest.mark.xdist_group("real")


def test_broadcoms_provider_loads_beside_our_rdma_core_and_can_be_swapped(project, bases, tmp_path):
    sources.download(["pool/main/r/rdma-core/rdma-core_56.1.orig.tar.gz"], SOURCES)
    standins = Standins(tmp_path)
    with FileServer(standins.www) as server:
        urls = {"repository": f"{server.url}/broadcom", "key": f"{server.url}/vendor.gpg.key"}
        components = {
            "rdma-core": {
                "version": "56.1",
                "file": "rdma-core_{version}.orig.tar.gz",
                "args": ["-DCMAKE_BUILD_TYPE=Debug"],  # which compiles sooner
            },
            "bnxt": {"version": "235.2.86.0", "options": urls},
        }
        project.recipe(bases.new(parent="toolchain"), components=components)
        built = project.build("--source-dir", SOURCES).expect(0)
    assert built.check("provider")["detail"].startswith(
        "/opt/rdma-core/lib/libibverbs.so.1 loads"
        " /usr/local/lib/x86_64-linux-gnu/libbnxt_re-235.2.86.0.so"
    )

    # That image is now a base that has another release.
    components = {
        "rdma-core": {"from_base": "/opt/rdma-core"},
        "bnxt": {"path": str(standins.tree("bnxt", "1")), "options": {"route": "archive"}},
    }
    project.recipe(built.recipe["image"], "swap", components=components)
    swapped = project.build(recipe="swap").expect(0)
    assert swapped.check("provider")["detail"].endswith("/usr/local/lib/libbnxt_re-rdmav34.so")
    assert docker.run(swapped.recipe["image"], "find /usr/local -name '*235.2*'") == ""


def test_rocshmems_check_reads_the_targets_of_relocatable_gpu_code(engine):
    script = """
        mkdir -p $PREFIX/lib $PREFIX/include/rocshmem && cd $PREFIX
        touch include/rocshmem/rocshmem.hpp
        echo '#define USE_IPC' >include/rocshmem/rocshmem_config.h
        echo '__attribute__((device)) int rocshmem_my_pe() { return 0; }' >a.cpp
        hipcc -fgpu-rdc --offload-arch=gfx90a:xnack- --offload-arch=gfx908 -c a.cpp 2>/dev/null
        ar rc lib/librocshmem.a a.o
        GPU_TARGETS='gfx90a:xnack-;gfx908' bash -c "$CHECK" check ipc ''
        GPU_TARGETS=gfx942 bash -c "$CHECK" check ipc '' 2>&1 || true
    """
    check = (ROOT / "imagebuild/catalog/rocshmem/features.sh").read_text()
    said = docker.run(ROCM_IMAGE, script, environment={"CHECK": check, "PREFIX": "/opt/rocshmem"})
    assert said.splitlines() == [
        "librocshmem.a has the backends ipc, and code for gfx908 gfx90a",
        "error: /opt/rocshmem/lib/librocshmem.a has no code for gfx942. It has: gfx908 gfx90a",
    ]
