import pytest

from tests.support import crash_points


@pytest.fixture(scope="session")
def campaign(registry_address, tmp_path_factory):
    """Three releases on each kind of registry. Its users are in the xdist group "releases"."""
    with crash_points.campaign(registry_address, tmp_path_factory.mktemp("releases")) as made:
        yield made
