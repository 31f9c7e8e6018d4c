"""Open MPI, configured with and without saved answers. It takes about 8 minutes for each version.

The test compares all that configure writes, since a wrong macro need not change an installed file.
"""

from pathlib import Path

import pytest

from demo import sources
from demo.debian import ROCM_IMAGE
from imagebuild.oci.names import LOCAL_REGISTRY
from tests.support import docker
from tests.support.project import SOURCES

SHA256 = {
    "4.1.4": "ddaee7dbdb01eb4fab1fda5b5e03e8bbff026711806c095c1f39bb410f99f263",
    "5.0.7": "97f10c04e9b9a1771db3fd005009e4c07afa3ce739f940e41eb0fc7397cb9473",
}
KEEP_WHAT_CONFIGURE_WRITES = """
    [[ -x configure ]] || ./autogen.pl
    touch /tmp/began
    ./configure --prefix="$PREFIX" --disable-oshmem --disable-mpi-fortran
    find . -type f -newer /tmp/began ! -name config.log | xargs cp --parents -t "$PREFIX"
    find "$PREFIX" -name libtool | xargs sed -i '/was configured on host/d'
    """
pytestmark = pytest.mark.xdist_group("real")


@pytest.mark.parametrize("version", SHA256)
def test_configure_writes_the_same_files_with_and_without_it(project, engine, bases, version):
    archive = f"openmpi_{version}.orig.tar.xz"
    sources.download([f"pool/main/o/openmpi/{archive}"], SOURCES)
    name = f"c{bases.mark}"  # A compiler cache is found by its component's name.
    entry = {"file": archive, "sha256": SHA256[version], "build": KEEP_WHAT_CONFIGURE_WRITES}
    base = bases.new(parent=ROCM_IMAGE)

    def configured(autoconf_cache):
        """Returns the files, and how many answers configure did not have to find."""
        project.recipe(base, components={name: entry | {"autoconf_cache": autoconf_cache}})
        built = project.build("--ccache", "--step", name, "--source-dir", SOURCES).expect(0)
        step = built.step(name)
        image = f"{LOCAL_REGISTRY}/{name}:{step['key']}"
        files = docker.files(image)
        engine.api.remove_image(image)
        return files, Path(step["log"]).read_text().count("(cached)")

    without_cache, cached_before = configured(False)
    while_filling, _ = configured(True)
    from_cache, cached_after = configured(True)

    assert f"/opt/{name}/opal/include/opal_config.h" in without_cache
    assert cached_after > cached_before + 500
    assert while_filling == without_cache
    assert from_cache == without_cache
