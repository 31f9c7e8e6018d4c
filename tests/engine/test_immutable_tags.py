"""Registries that let no tag be overwritten."""

import pytest

from imagebuild.engine.docker_engine import DockerEngine
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.registry import Registries
from tests.support.servers import Immutable


@pytest.mark.parametrize(("like", "status"), [("ecr", 400), ("harbor", 412)])
def test_a_tag_that_cannot_be_overwritten_is_told_as_such(bases, repository, like, status):
    engine, registries = DockerEngine(print), Registries(print, lambda _: False)
    with Immutable(repository.address, like, mutable="latest") as proxy:
        fixed = Reference.parse(f"{proxy.address}/{repository.path}:1.0")
        first = engine.push(bases.new(), fixed, print)
        with pytest.raises(ImmutableTag, match="immutable"):
            engine.push(bases.new(), fixed, print)
        second = engine.push(bases.new(), fixed.tagged("latest"), print)
        with pytest.raises(ImmutableTag) as raised:
            registries.copy(fixed.at(second), fixed)
        assert raised.value.status == status
        registries.copy(fixed, fixed.tagged("latest"))
    assert repository.digests() == {"1.0": first, "latest": first}
