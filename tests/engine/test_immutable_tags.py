"""Registries that let no tag be overwritten."""

import pytest

from imagebuild.engine.engine import Engine
from imagebuild.executor.cache import Cache
from imagebuild.oci.names import CCACHE_REPOSITORY
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.registry import Registry
from imagebuild.services import Services
from tests.support.project import component
from tests.support.servers import Immutable


@pytest.mark.parametrize(("like", "status"), [("ecr", 400), ("harbor", 412)])
def test_a_tag_that_cannot_be_overwritten_is_told_as_such(bases, repository, like, status):
    engine, registries = Engine(print), Registry(print, lambda _: False)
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


def test_the_second_runner_to_upload_a_key_has_nothing_to_report(project, bases, base, cache):
    project.recipe(base, components={"a": component()})
    with Immutable(cache.address) as proxy:
        options = [f"--cache={proxy.address}/{cache.path}", "--no-ccache", "--step=a"]
        project.build(*options).expect(0)
        first = cache.digests()
        bases.forget()
        # It looked before the first runner had pushed.
        early = proxy.fail("(GET|HEAD) .*/manifests/a-", 404, times=99)
        proxy.fail("PUT .*/manifests/a-", before=lambda: setattr(early, "times", 0))
        second = project.build(*options).expect(0)
    assert (second.step("a")["action"], proxy.refused) == ("built", [*first])
    assert "did not reach the cache" not in second.err + second.out
    assert cache.digests() == first


def test_the_newest_compiler_cache_is_found_though_its_tag_cannot_move(bases, cache):
    engine, tags = Engine(print), [f"ccache-{bases.mark}-of-app", f"ccache-{bases.mark}"]
    services = Services(engine, Registry(print, lambda _: False), None, None, print)
    local = f"{CCACHE_REPOSITORY}:{tags[0]}"
    with Immutable(cache.address) as proxy:
        shared = Cache(Reference.parse(f"{proxy.address}/{cache.path}"), False, services)
        for mutable, count in (("", 2), ("", 4), ("", 6), ("ccache-.*", 6)):
            proxy.mutable, made = mutable, bases.new()
            engine.name(made, local)
            shared.upload_ccache(tags, print)
            assert len(cache.tags()) == count
            for wanted in (tags, [tags[0] + "-other", tags[1]]):
                name = f"{CCACHE_REPOSITORY}:{wanted[0]}"
                shared.pull_ccache(wanted, "linux/amd64", print)
                assert engine.image(name).id == engine.image(made).id
                engine.remove(name)
