"""`prune`, cut at every request, on other registries, and on what earlier versions published."""

import re
import shutil
import subprocess
from functools import partial

import pytest

from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Manifest
from imagebuild.release import pruned
from imagebuild.release.history import ReleaseLog
from tests.support import docker, registry
from tests.support.nightlies import Breaking, Nightlies, client, cut_and_finish, prune, traces
from tests.support.profiles import PROFILES
from tests.support.project import ROOT, finished
from tests.support.releases import FABRIC, LAUNCHERS

pytestmark = pytest.mark.xdist_group("real")


@pytest.fixture(scope="module")
def nightlies(registry_address, tmp_path_factory):
    with docker.Bases() as bases:
        yield Nightlies(registry_address, bases.new(), tmp_path_factory.mktemp("nightlies"))


def test_a_cut_at_any_request_is_finished_by_the_next_run(nightlies):
    def each_state(cases, requests):
        """A cut after one request leaves what a cut before the next does."""
        return [case for case in cases if case[1] == "cut after"]

    cut_and_finish(nightlies, each_state)


@pytest.fixture(params=["tags", "referrers"])
def stored(request, repository):
    if request.param == "tags":
        yield repository
    else:
        with registry.with_referrers() as address:
            yield registry.Repository(address, repository.path)


@pytest.mark.parametrize("commit", ["751bec8", "63becdb"])
def test_releases_of_earlier_formats(commit, project, published_base, stored, tmp_path):
    archive = tmp_path / "earlier.tar"
    subprocess.run(["git", "archive", "-o", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, tmp_path / "earlier")
    project.write("fail.sh", LAUNCHERS["fail"])
    earlier = project.environment(PYTHONPATH=str(tmp_path / "earlier"))

    def release(number):
        project.recipe(published_base, env={"N": number}, checks=[FABRIC])
        tags = [f"--tag=night-{number}", "--tag=latest"]
        return ["build", "app", "--json", "--push", "--allow-skip=fabric", *tags, there]

    with Breaking(stored.address) as proxy:
        there = f"--repository={proxy.address}/{stored.path}"
        made = (finished(project.start(*release(number), env=earlier)) for number in "1234")
        built = [each.expect(0).recipe for each in made]
        digests = [each["digest"] for each in built]
        verify = ["verify", "app", f"--digest={digests[0]}", "--launcher=fail.sh", there]
        finished(project.start(*verify, env=earlier)).expect(5)

        command = ["prune", "app", "--tag=night-*", "--keep=1", there]
        # The first image goes, and the history cannot be told.
        proxy.fail(f"DELETE .*{digests[0]}", before=lambda: proxy.fail("PUT", 400))
        project.run(*command).expect(6)
        project.run(*command).expect(0)
        listed = project.run("history", "app", "--json", there).expect(0).json["releases"]
        deleted = {each["digest"]: each["deleted"] for each in listed}
        assert [deleted[each] for each in digests] == [True, True, False, False]
        assert [bool(stored.digest(each)) for each in digests] == [False, False, True, True]
        assert f"sbom-{digests[0][7:]}" not in stored.digests()
        # No build of today need have that key, so ask for it.
        history = ReleaseLog(client(), Reference.parse(str(stored)), "app")
        [failure] = pruned.failures(history, built[0]["key"])
        assert [(each.name, each.result) for each in failure.checks] == [("across nodes", "fail")]
        project.run("rollback", "app", "--tag=latest", there).expect(0)
        assert stored.digest("latest") == digests[2]


def test_a_release_that_is_made_meanwhile_is_seen_even_in_a_stale_list(nightlies):
    first, second, *_ = nightlies.digests
    with nightlies.copy(PROFILES["quay"]) as site:
        site.verify(first, "pass").expect(0)
        site.project.runs_in_own_process = True
        promote = partial(site.promote, first, "--tag=stable")
        site.proxy.fail("HEAD .*/candidate-", before=lambda: promote().expect(0))
        assert prune(site).expect(0).json["deleted"] == [second]
        assert site.repository.digest("stable") == first


@pytest.mark.parametrize(
    ("name", "mutable"),
    [("ecr", ".*"), ("harbor", ".*"), ("quay", ".*"), ("zot", ".*"), ("gitlab", "(?!stable).*")],
)
def test_each_registry_that_deletes_is_pruned(nightlies, name, mutable):
    first, *_ = nightlies.digests
    with nightlies.copy(partial(PROFILES[name], mutable=mutable)) as site:
        site.proxy.largest_page = 20
        assert len(prune(site).expect(0).json["deleted"]) == 2
        assert prune(site).expect(0).json["deleted"] == []
        assert not traces(site, first)


def test_a_failure_at_a_site_outlasts_the_copy_there(nightlies):
    *_, third, fourth = nightlies.digests
    with nightlies.copy() as site:
        there = f"--repository={site.name}/site"

        def copy(digest, day):
            return site.promote(digest, f"--to={site.name}/site", f"--tag=app-2027020{day}")

        copy(third, 1).expect(0)
        copy(fourth, 2).expect(0)
        site.verify(third, "fail", there).expect(5)
        assert prune(site, there).expect(0).json["deleted"] == [third]
        copy(third, 3).expect(5, "'across nodes' failed")


def test_the_builds_of_one_key_go_or_stay_together(nightlies):
    first, second, *_ = nightlies.digests
    with nightlies.copy() as site:
        # As if the failed key had been built again, with another result.
        registry, image = client(), Reference.parse(f"{site.name}@{first}")
        original = registry.require_manifest(image)
        other = Manifest(original.content + b"\n", original.media_type)
        [tag] = (each for each in traces(site, first) if re.fullmatch(r"candidate-\w+", each))
        for name in (f"{tag}-0123456789ab", "trial"):
            registry.put_manifest(other, image.tagged(name))
        done = prune(site).expect(0).json
        assert (done["deleted"], done["kept"][first]) == (
            [second],
            "another build of its key stays",
        )

        site.repository.delete(f"manifests/{other.digest}")
        registry.put_manifest(other, image.tagged(f"{tag}-0123456789ab"))
        assert prune(site).expect(0).json["deleted"] == [other.digest, first]
        assert not traces(site, other.digest)
