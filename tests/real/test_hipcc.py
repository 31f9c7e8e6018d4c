import pytest

from demo.debian import ROCM_IMAGE
from tests.support.images import image
from tests.support.project import component

pytestmark = pytest.mark.xdist_group("real")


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
