"""The check of RCCL's GPU code, on bundles that the real clang-offload-bundler has compressed."""

import pytest

from tests.support import docker
from tests.support.images import image
from tests.support.project import ROOT

CHECK = (ROOT / "imagebuild/catalog/rccl/gpu-code.sh").read_text()
# As in a library: other bytes first, and then one bundle for each object file, each on a new page.
LIBRARY = """
    cd /tmp && seq 20000 >code && echo 'CCOB, by chance' >librccl.so
    for target in gfx90a gfx942:xnack-; do
        /opt/rocm/llvm/bin/clang-offload-bundler --compress --type=o --output=bundle \\
            --targets=host-x86_64-unknown-linux-gnu-,hipv4-amdgcn-amd-amdhsa--$target \\
            --input=/dev/null --input=code
        test "$(head -c 4 bundle)" = CCOB
        truncate --size=%4096 librccl.so && cat bundle >>librccl.so
    done
    echo 'other sections' >>librccl.so
"""


@pytest.mark.parametrize(
    ("targets", "rocm", "said"),
    [
        ("gfx90a;gfx942:xnack-", "/opt/rocm", "librccl.so has code for gfx90a gfx942"),
        ("gfx942;gfx950", "/opt/rocm", "has no code for gfx950. It has: gfx90a gfx942"),
        ("gfx90a", "/elsewhere", "has no clang-offload-bundler to read it"),
    ],
)
def test_each_compressed_bundle_is_read(engine, targets, rocm, said):
    env = {"CHECK": CHECK, "GPU_TARGETS": targets, "ROCM_PATH": rocm}
    script = LIBRARY + 'bash -c "$CHECK" - librccl.so 2>&1 || true'
    assert docker.run(image("bundler"), script, environment=env).endswith(said)
