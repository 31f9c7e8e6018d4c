"""No result is lost, an image answers for its checks, and a release can be taken back."""

import json
import os
import re
import signal
from functools import partial
from unittest import mock
from urllib.parse import parse_qs, urlsplit

import pytest

import imagebuild
from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.recipe.revision import Revision
from imagebuild.release.history import ReleaseLog
from imagebuild.release.recording import Author
from tests.support import docker, hosts, python_api
from tests.support.project import finished
from tests.support.releases import FABRIC, NO_ENGINE, RUNS
from tests.support.servers import Immutable, Proxy
from tests.support.sources import Repo

pytestmark = pytest.mark.xdist_group("releases")

NEW_CHECK = {"name": "new", "tier": "fabric", "run": "test -e /new"}


@pytest.fixture
def made(campaign):
    return campaign.releases["write-once tags"]


@pytest.fixture
def site(made):
    with made.copy() as copy:
        yield copy


class TestAResult:
    def test_says_when_where_and_from_which_commit(self, site, made):
        commit = Repo(site.project.folder).commit()
        hosts.make(site.project, ["gfx950", "gfx950"])
        site.verify(made.candidate, "fail").expect(5)
        runs, fabric = site.inspect(made.candidate)["checks"]
        assert (runs["name"], runs["result"], fabric["result"]) == ("runs", "pass", "fail")
        assert (fabric["host"], fabric["commit"]) == (os.uname().nodename, commit)
        assert (fabric["gpus"], len(fabric["hash"])) == (["gfx950", "gfx950"], 64)

    @pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
    def test_is_stored_although_the_run_is_stopped_in_the_next_check(self, site, made, number):
        site.recipe(3, [RUNS, FABRIC, NEW_CHECK])
        site.project.write(
            "then.sh", "[[ -e once ]] || { touch once; exit 1; }; echo now; sleep 9\n"
        )
        process = site.project.start(
            "verify", "app", "--digest", made.candidate, "--tier=fabric", "--launcher=then.sh"
        )
        site.project.wait_until_logged("check-new", "now")
        process.send_signal(number)
        finished(process)
        site.promote(made.candidate, "--allow-skip=fabric").expect(5, "'across nodes' failed")
        shown = site.inspect(made.candidate)
        assert len(shown["unfinished_runs"]) == 1
        assert [each["name"] for each in shown["checks"] if each["in_doubt"]] == ["new"]

    def test_that_could_not_be_stored_leaves_no_older_pass_standing(self, site, made):
        site.proxy.fail(r"PUT .*/record-\w+-(?!00000003)", 403, times=99)
        site.verify(made.candidate, "fail").expect(6, "'across nodes' is not stored yet")
        site.proxy.faults.clear()
        site.promote(made.candidate, "--allow-skip=fabric").expect(5, "has not reported")
        site.verify(made.candidate, "pass").expect(0)
        site.promote(made.candidate).expect(0)

    def test_is_not_given_for_a_fault_of_the_engine(self, site, made):
        site.run("verify", "--digest", made.candidate, "--tier=cpu").expect(6)
        site.promote(made.candidate).expect(0)

    def test_is_missed_if_retention_has_deleted_it(self, made):
        with made.copy(without="record-.*") as site:
            site.project.run("verify", "app", "--digest", made.candidate, "--tier=cpu").expect(0)
            site.promote(made.candidate, "--allow-skip=fabric").expect(5, "is missing from")
            site.project.build("--push", "--allow-skip=fabric").expect(5, "is missing from")
            assert site.inspect(made.candidate)["records_missing"]
            site.verify(made.candidate, "pass").expect(0)
            site.promote(made.candidate).expect(0)

    def test_of_failure_is_excused_by_no_skip_and_no_edit_of_the_recipe(self, site, made):
        site.verify(made.candidate, "fail").expect(5)
        site.promote(made.candidate, "--allow-skip=fabric").expect(5, "failed")
        site.promote(made.candidate, "--set=checks=[]").expect(5, "has not passed since")
        site.promote(made.candidate, f"--to={site.name}/other").expect(5, "failed")
        site.project.build("--push", "--allow-skip=fabric").expect(5, "failed")
        assert site.released() == [made.second] * 2


class TestAnImage:
    def test_answers_for_a_check_that_it_was_built_with(self, site):
        site.recipe(4)
        digest = site.project.build("--candidate").expect(0).recipe["digest"]
        site.recipe(5, [RUNS])
        site.promote(digest).expect(5, "across nodes (fabric)", "from the commit that built")
        assert site.promote(digest, "--allow-skip=fabric").expect(0).recipe["allowed_skips"]

    def test_keeps_a_dropped_checks_failure_when_it_is_built_again_as_another_digest(self, made):
        with made.copy(partial(Immutable, mutable="app|latest")) as site:
            site.recipe(6, [RUNS, FABRIC, NEW_CHECK])
            failed = site.project.build("--candidate", "--builder=classic").expect(0).recipe
            site.verify(failed["digest"], "fail").expect(5)
            docker.client().api.remove_image(failed["image"], force=True)

            site.recipe(6)
            rebuilt = site.project.build("--candidate", "--launcher=pass.sh").expect(0).recipe
            assert (rebuilt["key"], rebuilt["digest"] != failed["digest"]) == (failed["key"], True)
            refused = site.project.run("promote", "app", "--json").expect(5, "'new' failed")
            assert (refused.recipe["digest"], site.proxy.refused) == (rebuilt["digest"], [])

    def test_is_released_again_on_the_checks_that_it_shipped_under(self, site, made):
        site.recipe(3, [RUNS | {"timeout": 5}, FABRIC, NEW_CHECK])
        site.promote(made.second).expect(0, "'new' has not run on this digest")
        site.promote(made.candidate).expect(5, "were skipped")
        site.recipe(3, [RUNS, NEW_CHECK])
        site.verify(made.first, "fail").expect(5)
        site.run("rollback").expect(0, "'new' has failed on this digest")
        assert site.released() == [made.first] * 2

    def test_has_not_shipped_if_its_release_moved_no_tag(self, site, made):
        site.proxy.fail("PUT .*/manifests/app$", 403)
        site.promote(made.candidate).expect(6)
        site.recipe(3, [RUNS, FABRIC, NEW_CHECK])
        site.promote(made.candidate).expect(5, "were skipped")

    def test_is_not_released_again_once_a_check_that_it_shipped_under_has_failed(self, site, made):
        site.verify(made.first, "fail").expect(5)
        site.run("rollback").expect(5, "'across nodes' failed")
        assert site.released() == [made.second] * 2
        assert not site.inspect(made.second)["withdrawn"]

    def test_is_named_by_a_tag_or_the_start_of_its_digest(self, site, made):
        for typed in ("latest", f"{site.name}:app", made.second[7:19], made.second[:17]):
            assert site.promote(typed).expect(0).recipe["digest"] == made.second
        for typed in ("", "nothing", made.second[7:10]):
            site.promote(typed).expect(2, "is not a digest, a tag or the start")
        twin = Reference.parse(f"{site.name}:sbom-{made.second[7:19]}{'0' * 52}")
        notes.write(Registry(print, lambda _: False), twin, "{}")
        site.promote(made.second[7:19]).expect(2, "the start of 2 digests")

    def test_of_another_recipe_is_refused(self, site, made):
        site.project.recipe(site.base, "other")
        site.project.run("promote", "other", "--digest", made.first).expect(2, "an image of app")


class TestARollback:
    def test_withdraws_what_it_leaves_until_that_is_lifted(self, site, made):
        site.recipe(2)
        rolled = site.run("rollback", "--reason=it hangs").expect(0, f"it was {made.second}").recipe
        assert (rolled["digest"], rolled["withdrew"]) == (made.first, made.second)
        assert set(rolled["previous"].values()) == {made.second}

        site.project.build("--push").expect(5, "was withdrawn", "it hangs", "--reinstate")
        site.promote(made.second, f"--to={site.name}/other").expect(5, "was withdrawn")
        assert site.released() == [made.first] * 2
        assert "withdrawn: it hangs" in site.project.run("history", "app").expect(0).out

        site.promote(made.second, "--reinstate").expect(0)
        assert not site.project.build("--push").expect(0).recipe["published"]
        assert site.history() == [made.second, made.first, made.second, made.first]

    def test_holds_for_another_build_of_the_same_key(self, made):
        with made.copy(without="candidate-[0-9a-f]{64}") as site:
            site.run("rollback").expect(0)
            site.recipe(2)
            key = site.inspect(made.second)["key"]
            docker.client().api.remove_image(f"imagebuild.local/image:{key}")
            again = site.project.build("--push", "--launcher=pass.sh", "--builder=classic")
            assert again.expect(5, "was withdrawn").recipe["digest"] != made.second

    def test_goes_further_back_each_time_and_passes_over_what_was_withdrawn(self, site, made):
        site.promote(made.candidate).expect(0)
        assert site.run("rollback").expect(0).recipe["digest"] == made.second
        assert site.run("rollback").expect(0).recipe["digest"] == made.first
        site.run("rollback").expect(2, "no earlier release")
        site.run("rollback", "--to", made.candidate[7:19]).expect(0)
        assert site.released() == [made.candidate] * 2
        assert not site.inspect(made.candidate)["withdrawn"]

    def test_goes_only_to_a_release(self, site, made):
        site.run("rollback", "--to", made.candidate).expect(2, "is no release of app")
        site.run("rollback", "--tag=nightly").expect(2, "no release under the tag nightly")

    def test_leaves_a_versions_own_tag_and_other_lines_of_releases_alone(self, site, made):
        site.recipe(3, tags=["{recipe}", "latest", "{recipe}-3.0"])
        site.promote(made.candidate).expect(0)
        site.promote(made.first, "--tag=nightly").expect(0)
        site.run("rollback").expect(0)
        assert site.released() == [made.second] * 2
        others = [site.repository.digest(tag) for tag in ("app-3.0", "nightly")]
        assert others == [made.candidate, made.first]

    def test_asks_which_tags_are_meant_if_the_recipes_own_never_move(self, site, made):
        site.recipe(3, tags=["{recipe}-{key}"])
        site.promote(made.candidate).expect(0)
        for digest in (made.first, made.second):
            site.promote(digest, "--tag=app-nightly").expect(0)
        site.run("rollback").expect(2, "--tag")
        assert site.run("rollback", "--tag=app-nightly").expect(0).recipe["digest"] == made.first

    def test_needs_no_new_permission_to_skip(self, site, made):
        site.recipe(3, [RUNS, FABRIC, NEW_CHECK])
        site.promote(made.candidate, "--allow-skip=fabric").expect(0)
        site.promote(made.second).expect(0)
        site.promote(made.candidate).expect(5, "were skipped")
        assert site.run("rollback").expect(0).recipe["allowed_skips"] == ["fabric"]


def test_a_write_once_tag_stays_and_stops_a_build_before_it_compiles(site, made):
    site.recipe(3, tags=["app", "{recipe}-1.1.0"], write_once=["{recipe}-*.*"])
    site.promote(made.candidate).expect(0)
    site.promote(made.second).expect(2, "app-1.1.0 is write-once", made.candidate)
    site.recipe(4, tags=["app", "{recipe}-1.1.0"], write_once=["{recipe}-*.*"])
    refused = site.project.build("--push", "--launcher=pass.sh")
    assert refused.expect(2, "app-1.1.0 is write-once").recipe["steps"] == []
    site.run("rollback").expect(0)
    assert [site.repository.digest(tag) for tag in ("app", "app-1.1.0")] == [
        made.second,
        made.candidate,
    ]


def test_the_split_pipeline_works_where_no_tag_can_be_overwritten(made):
    with made.copy(Immutable) as site:
        site.recipe(4, tags=["{recipe}-{key}"])
        digest = site.project.build("--candidate").expect(0).recipe["digest"]
        site.verify(digest, "fail").expect(5)
        site.promote(digest).expect(5, "failed")
        assert site.project.build("--candidate").expect(0).recipe["digest"] == digest
        site.verify(digest, "pass").expect(0)
        assert site.promote(digest).expect(0).recipe["published"]
        assert site.proxy.refused == []


def test_python_has_the_same_commands_and_none_pulls_a_layer(site, made):
    with python_api.inside(site.project, **NO_ENGINE):
        assert imagebuild.rollback("app", reason="slow").withdrew == made.second
        back, left, _ = imagebuild.history("app").releases
        image = imagebuild.inspect(f"{site.name}:latest")
        statement = imagebuild.provenance(f"{site.name}:latest")
    assert (back.is_rollback, left.withdrawn.reason) == (True, "slow")
    assert back.tags == [f"{site.name}:app", f"{site.name}:latest"]
    assert (image.digest, [each.result for each in image.checks]) == (made.first, ["pass"] * 2)
    assert statement["subject"][0]["digest"] == {"sha256": made.first[7:]}
    assert not any(site.proxy.count(layer) for layer in site.repository.layers(made.first))
    assert "pass " in site.project.run("inspect", f"{site.name}:app", **NO_ENGINE).expect(0).out


class Paging(Proxy):
    """Gives sorted tags, 20 at a time, which Distribution 2 does not."""

    def answer(self, request, body):
        if "/tags/list" not in request.path:
            return super().answer(request, body)
        url = urlsplit(request.path)
        last = parse_qs(url.query).get("last", [""])[0]
        request.path = url.path
        tags = sorted(t for t in json.loads(super().answer(request, body)[2])["tags"] if t > last)
        link = {"Link": f'<{url.path}?last={tags[19]}>; rel="next"'} if len(tags) > 20 else {}
        return 200, link, json.dumps({"tags": tags[:20]}).encode()


def test_a_long_history_is_paged_and_costs_an_unchanged_push_nothing(made):
    def requests_of_a_push():
        site.proxy.requests.clear()
        assert not site.project.build("--push").expect(0).recipe["published"]
        return site.proxy.count()

    with made.copy(Paging) as site:
        site.recipe(2)
        few = requests_of_a_push()
        where = Reference.parse(str(site.repository))
        history = ReleaseLog(Registry(print, lambda _: False), where, "app")
        author = Author("app", "0" * 64, "host", (), Revision(None))
        digests = [f"sha256:{number:064x}" for number in range(60)]
        with mock.patch("imagebuild.release.history.Attachments"):
            for digest in digests:
                history.add(author.record("release", digest, tags={"other": None}))
        assert site.history() == [*reversed(digests), made.second, made.first]
        assert requests_of_a_push() <= few + 1 <= 15
        assert re.search(r"last=record-", " ".join(line for _, line in site.proxy.requests))
