"""A name is looked up only where the user meant it to be, and only once."""

from types import SimpleNamespace
from unittest import mock

import pytest

from imagebuild.errors import RegistryError
from imagebuild.oci.reference import Reference
from imagebuild.pins import origins


@pytest.mark.parametrize("command", ["inspect", "sbom", "provenance"])
@pytest.mark.parametrize("name", ["app", "v25.11-ainic", "app:dev", "recipes/app.yaml"])
def test_a_recipes_name_is_sent_to_no_registry(project, command, name):
    project.recipe()
    no_request = AssertionError("a request was about to leave")
    with (
        mock.patch("socket.getaddrinfo", side_effect=no_request),
        mock.patch("socket.socket.connect", side_effect=no_request),
        mock.patch("subprocess.Popen", side_effect=no_request),
    ):
        result = project.run(command, name, IMAGEBUILD_REPOSITORY="example.invalid/ml")
    result.expect(2, "names no repository", "example.invalid/ml:TAG")


@pytest.mark.parametrize(("name", "is_used"), [("app:1", True), ("example.invalid/app:1", False)])
def test_a_registry_that_fails_is_asked_once(name, is_used):
    image = Reference.parse(name)
    in_engine = SimpleNamespace(digests=[str(image.at("sha256:" + "a" * 64))])
    services = mock.Mock()
    services.engine.image.return_value = in_engine
    services.engine.digests_prove_origin.return_value = False
    services.registry.digest.side_effect = RegistryError("it is down")
    if is_used:
        assert origins.as_published(image, services) == image
    else:
        with pytest.raises(RegistryError):
            origins.as_published(image, services)
    assert (services.registry.digest.call_count, services.emit.call_count) == (1, int(is_used))
