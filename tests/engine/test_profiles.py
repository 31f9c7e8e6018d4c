"""Releases on the registries that companies run, each imitated by a proxy."""

import subprocess
from functools import partial

import pytest

from imagebuild.errors import RegistryError
from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from tests.support import programs
from tests.support.profiles import PROFILES, Quay, Zot
from tests.support.releases import FABRIC, RUNS, TAGS

pytestmark = pytest.mark.xdist_group("releases")


@pytest.fixture
def made(campaign):
    return campaign.releases["write-once tags"]


@pytest.mark.parametrize("name", PROFILES)
def test_a_release_a_failure_and_a_rollback(made, name):
    mutable = "|".join(TAGS) if name in ("ecr", "harbor") else ".*"
    with made.copy(partial(PROFILES[name], mutable=mutable)) as site:
        site.proxy.largest_page = 20  # so that these few tags fill several pages
        site.recipe(7, [FABRIC])
        digest = site.project.build("--candidate").expect(0).recipe["digest"]
        site.verify(digest, "fail").expect(5)
        site.promote(digest, "--allow-skip=fabric").expect(5, "'across nodes' failed")
        site.verify(digest, "pass").expect(0)
        site.promote(digest).expect(0)
        assert site.released() == [digest] * 2

        site.run("rollback").expect(0)
        site.promote(digest).expect(5, "was withdrawn")
        assert site.released() == [made.second] * 2
        assert site.history() == [made.second, digest, made.second, made.first]
        assert (site.proxy.refused, site.proxy.referrers) == ([], {})


DELETES = {
    "ecr": (True, True),
    "gitlab": (True, True),
    "harbor": (False, True),
    "quay": (True, True),
    "zot": (True, True),
    "ghcr": (False, False),
}


@pytest.mark.parametrize("name", PROFILES)
def test_a_tag_or_a_manifest_is_deleted_or_that_is_refused(repository, name):
    with PROFILES[name](repository.address) as proxy:
        registry = Registry(print, lambda _: False)
        tag = Reference.parse(f"{proxy.address}/{repository.path}:a")
        notes.write(registry, tag, "text")
        registry.copy(tag, tag.tagged("b"))
        targets = {"a": tag, "b": tag.at(registry.digest(tag))}
        for (gone, target), is_allowed in zip(targets.items(), DELETES[name], strict=True):
            if is_allowed:
                assert [registry.delete(target), registry.delete(target)] == [True, False]
            else:
                with pytest.raises(RegistryError, match=r"(?i)unsupported"):
                    registry.delete(target)
            assert (gone in repository.tags()) != is_allowed


def test_a_passing_verify_stores_two_records_however_many_checks_it_runs(made):
    with made.copy() as site:
        site.recipe(3, [RUNS, *(FABRIC | {"name": f"fabric {n}"} for n in range(5))])
        before = site.repository.digests()
        site.verify(made.candidate, "pass").expect(0)
        added = dict(site.repository.digests().items() - before.items())
        assert (len(set(added.values())), len(added), site.proxy.count("PUT")) == (2, 3, 3)


def test_a_failure_stops_a_release_although_the_list_of_tags_lacks_it(made):
    with made.copy(Quay) as site:
        site.inspect(made.candidate)
        cached = dict(site.proxy.cache)
        site.verify(made.candidate, "fail").expect(5)
        site.promote(made.candidate).expect(5, "'across nodes' failed")
        assert cached
        assert cached.items() <= site.proxy.cache.items()


@pytest.mark.parametrize("page", [r"tags/list\?n=\d+$", r"tags/list\?n=20&last="])
def test_a_list_that_cannot_be_read_is_not_empty(made, page):
    with made.copy(Zot) as site:
        site.proxy.largest_page = 20
        site.proxy.fail(page, 404, times=99)
        site.run("history").expect(6, "404")
        site.promote(made.candidate).expect(6, "404")
        assert site.released() == [made.second] * 2


def test_a_signature_is_carried_although_the_list_of_referrers_was_cached_before_it(made):
    with made.copy(Quay) as site:
        site.project.env |= {"PATH": programs.path(), "COSIGN_PASSWORD": "s3cret"}
        command, env = (
            [programs.required("cosign"), "generate-key-pair"],
            site.project.environment(),
        )
        subprocess.run(command, cwd=site.project.folder, env=env, check=True)
        site.promote(made.candidate, "--sign=cosign.key").expect(0)

        # The list stays empty for a few more requests than a promotion that did not wait makes.
        site.proxy.cache.clear()
        listing = f"{site.repository.path}/referrers/"
        site.proxy.fail(listing, 200, body=b'{"manifests": []}', times=5)
        site.promote(made.candidate, f"--to={site.name}/production").expect(0)
        [original, copy] = site.proxy.referrers.values()
        assert copy.keys() == original.keys()
