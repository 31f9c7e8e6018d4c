"""nixl and mori, built from stand-ins with the real pip, Meson and setuptools.

The Debian packages come from the machine's mirror, and the Python packages from its index.
"""

import subprocess
import sys

import pytest

from demo import debian
from tests.support import docker
from tests.support.images import image
from tests.support.project import ROOT, Project
from tests.support.stack import Standins

pytestmark = pytest.mark.xdist_group("real")

# Like SGLang's images, it has an Abseil that NIXL refuses, and a `nixl` that is a link.
BASE = """COPY --from={vendor} /opt/rocm-7 /opt/rocm
RUN apt-get update && apt-get install -y --no-install-recommends \\
    g++ make autoconf automake libtool python3-pip libabsl-dev \\
 && cd $(python3 -c 'import sysconfig; print(sysconfig.get_path("platlib"))') \\
 && mkdir -p nixl_old && touch nixl_old/__init__.py && ln -s nixl_old nixl"""


@pytest.fixture(scope="module")
def base(engine):
    with docker.Bases() as bases:
        yield bases.new(BASE.format(vendor=image("vendor")), debian.ensure_image())


@pytest.fixture(scope="module")
def built(base, tmp_path_factory):
    """The shipped recipe, without the libraries of the NICs."""
    folder = tmp_path_factory.mktemp("inference")
    options = Standins(folder).options(base, ucx="1.19.1", nixl="1.4.1", mori="1.2.3")
    settings = ["--set=base.rocm=7.1", "--set=ainic=null", "--set=bnxt=null"]
    return Project(folder).build(*options, *settings, recipe="disaggregated").expect(0)


def check_after(damage, image_name, script, **variables):
    """Return what a catalogue's script says of a damaged image."""
    variables["CHECK"] = (ROOT / "imagebuild/catalog" / script).read_text()
    command = f'{damage}\nbash -c "$CHECK" 2>&1 || echo refused'
    return docker.run(image_name, command, environment=variables)


def test_both_are_installed_and_prove_their_results(built):
    assert built.check("two-agent transfer")["detail"].endswith("through /opt/ucx/lib/libucp.so.0")
    assert built.check("loads")["detail"].endswith("bin/hipcc to compile for gfx942 gfx950")


def test_nixl_has_two_names_and_the_build_tools_stay_out(built):
    said = docker.run(
        built.recipe["image"],
        """python3 -c 'import nixl._api, nixl_rocm._api; assert nixl._api is nixl_rocm._api'
        python3 -m pip list --format=freeze""",
    )
    assert {"amd_mori==1.2.3.post1", "nixl-rocm==1.4.1"} <= set(said.split())
    assert "meson" not in said


SITE = "cd /usr/local/lib/python3*/dist-packages"


@pytest.mark.parametrize(
    ("damage", "variables", "said"),
    [
        ("", {"OPTION_PLUGINS": "POSIX OBJ"}, "cannot load the plugin OBJ"),
        ("", {"UCX_PREFIX": "/usr"}, "/opt/ucx/lib/libucp.so.0, which is not in /usr"),
        (f"{SITE}; sed -i /memmove/d nixl_rocm/_api.py", {}, "the data did not arrive"),
        (f"({SITE}; cp -R nixl_rocm /srv/nixl)", {"PYTHONPATH": "/srv"}, "not our nixl_rocm"),
    ],
)
def test_nixls_check_fails(built, damage, variables, said):
    variables = {"OPTION_PLUGINS": ""} | variables
    output = check_after(damage, built.recipe["image"], "nixl/transfer.sh", **variables)
    assert said in output
    assert output.endswith("refused")


@pytest.mark.parametrize(
    ("damage", "variables", "said"),
    [
        ("", {"OPTION_UMBP": "true"}, "built without UMBP"),
        ("", {"GPU_TARGETS": "gfx942;gfx1250"}, "Cannot detect GPU architecture"),
        ("rm /opt/rocm/bin/hipcc", {}, "hipcc"),
        ("rm /usr/lib/*/libpci.so.3", {}, "libpci.so.3: cannot open"),
        (f"{SITE}; rm mori/cco/*.so", {}, "built without mori.cco"),
        (f"{SITE}; rm -r mori/_jit-sources", {}, "lacks the sources of its kernels"),
        (f"({SITE}; cp -R mori /srv)", {"PYTHONPATH": "/srv"}, "Python imports /srv/mori"),
    ],
)
def test_moris_check_fails(built, damage, variables, said):
    variables = {"OPTION_UMBP": "false", "ROCM_PATH": "/opt/rocm"} | variables
    output = check_after(damage, built.recipe["image"], "mori/loads.sh", **variables)
    assert said in output
    assert output.endswith("refused")


def test_nixls_check_passes_on_the_real_nixl(project, base):
    """PyPI has no source of NIXL, but its makers' wheel for CUDA also moves host memory."""
    components = {
        "ucx": {"from_base": "/usr", "checks": []},  # the wheel has its own
        "nixl": {"from_base": "/usr", "options": {"plugins": ["POSIX"]}},
    }
    files = project.folder / "recipes/wheels"
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
    wheels = ["nixl==1.4.1", "nixl-cu12==1.4.1"]
    subprocess.run([*download, "--python-version=3.13", f"--dest={files}", *wheels], check=True)
    components["wheels"] = {
        "kind": "system",
        "path": "wheels",
        "build": 'cp ./*.whl "$OUT"',
        "install": """rm /usr/local/lib/python3*/dist-packages/nixl
            python3 -m pip install --break-system-packages --no-deps --no-index ./*.whl""",
    }
    project.recipe(base, components=components, pip=["numpy"])
    detail = project.build().expect(0).check("two-agent transfer")["detail"]
    assert "verified 1048576 bytes through /usr/local/lib/python3.13/dist-packages/nixl" in detail
