"""The compiler cache under many versions of ccache, and on GPU code."""

import shutil
import subprocess

import pytest

from demo import debian, engine
from demo.debian import ROCM_IMAGE
from tests.support import docker
from tests.support.edited_sources import assert_caches_change_nothing
from tests.support.images import image
from tests.support.project import ROOT, component

pytestmark = pytest.mark.xdist_group("real")

KERNEL = """#include "value.h"
    extern "C" __attribute__((global)) void f(int *a) { *a = VALUE; }
    """
LAUNCH = """struct dim3 { unsigned x, y, z; };
    extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
    """


def with_ccache(bases, parent, version, tmp_path, instructions=""):
    """A base whose own ccache is conda-forge's build of this version."""
    prefix = ROOT / f".cache/ccache-{version}"
    if not prefix.exists():
        options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        command = ["micromamba", "create", *options, f"--prefix={prefix}", f"ccache={version}"]
        subprocess.run(command, check=True)
    context = tmp_path / "context"
    shutil.copytree(prefix / "lib", context / "ccache/lib", symlinks=True)
    shutil.copytree(prefix / "bin", context / "ccache/bin", symlinks=True)
    text = f"FROM {bases.new(instructions, parent)}\nCOPY ccache /opt/ccache\n"
    (context / "Dockerfile").write_text(f"{text}RUN ln -s /opt/ccache/bin/ccache /usr/bin\n")
    name = f"imagebuild.local/test-base:{bases.mark}-ccache"
    engine.build(context, name)
    base = bases.new(parent=name)
    assert docker.run(base, "ccache --version").startswith(f"ccache version {version}")
    return base


@pytest.mark.parametrize(("version", "seed"), [("4.1", 2), ("4.9.1", 3), ("4.14", 4)])
def test_random_edits_give_the_same_bytes(project, bases, tmp_path, version, seed):
    base = with_ccache(bases, "toolchain", version, tmp_path)
    assert assert_caches_change_nothing(project, base, f"c{bases.mark}", seed, rounds=4) > 0


def test_a_header_reaches_compressed_gpu_code_under_an_old_ccache(project, bases, tmp_path):
    """RCCL 7.0 to 7.2 is compiled so. In its default mode, ccache 4.9.1 keeps the old code."""
    clang = "RUN apt-get update && apt-get install -y --no-install-recommends clang-19 lld-19"
    base = with_ccache(bases, debian.IMAGE, "4.9.1", tmp_path, f"{clang} clang-tools-19 llvm-19")
    name = f"c{bases.mark}"
    flags = "-x hip -nogpuinc -nogpulib --offload-arch=gfx942 --offload-compress -include launch.h"
    script = f'sleep 1 && clang++-19 {flags} -MD -c a.cpp -o "$PREFIX/a.o"'
    project.write("recipes/src/a.cpp", KERNEL)
    project.write("recipes/src/launch.h", LAUNCH)
    project.recipe(base, components={name: component(script, path="src")})
    control = f"""mkdir /src && cd /src && echo '{KERNEL}' >a.cpp && echo '{LAUNCH}' >launch.h
        for value in 1 2; do
            echo "#define VALUE $value" >value.h && sleep 2
            ccache clang++-19 {flags} -c a.cpp -o a.o && sha256sum <a.o
        done"""
    before, after = docker.run(base, control).splitlines()
    assert before == after  # So this base does have the fault.

    objects = []
    for version, (value, hits) in enumerate(((1, "0 / 1"), (2, "0 / 1"), (2, "1 / 1"))):
        project.write("recipes/src/value.h", f"#define VALUE {value}\n")
        options = ["--step", name, f"--set={name}.version={version}"]
        built = project.build(*options, "--ccache").expect(0)
        assert built.hits(name) == hits
        made = docker.files(f"imagebuild.local/{name}:{built.step(name)['key']}")
        objects.append(made[f"/opt/{name}/a.o"].content)
    assert b"CCOB" in objects[0]  # the mark of a compressed bundle
    assert objects[0] != objects[1] == objects[2]
    assert project.build(*options, "--rebuild", name).expect(0).step(name)["identical"]


def test_the_compiler_cache_covers_gpu_code_and_tells_targets_apart(project, bases):
    name = f"c{bases.mark}"
    local_apt = f"""COPY --from={image("toolchain")} /srv/apt /srv/apt
        RUN rm -f /etc/apt/sources.list.d/* \\
         && echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list"""
    project.write(
        "recipes/src/a.cpp", "#include <hip/hip_runtime.h>\n__global__ void f(int *a) { *a = 1; }\n"
    )
    script = """for target in gfx90a gfx90a gfx908; do
            hipcc --offload-arch=$target -c a.cpp -o "$PREFIX/a.o"
            grep -q "amdhsa--$target" "$PREFIX/a.o"
        done"""
    base = bases.new(local_apt, ROCM_IMAGE)
    project.recipe(base, components={name: component(script, path="src")})
    built = project.build("--ccache", "--step", name, "--set=base.rocm_path=/usr")
    assert built.expect(0).hits(name) == "1 / 3"
    audit = project.build("--rebuild", name, "--step", name, "--set=base.rocm_path=/usr")
    assert audit.expect(0).step(name)["identical"]
