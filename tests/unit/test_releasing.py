"""Where the release rule is applied, and what is stored, with a registry in memory."""

import json
from dataclasses import replace
from unittest.mock import create_autospec

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks.checker import Checker, CheckOptions
from imagebuild.errors import CheckError, RegistryError
from imagebuild.host.hardware import Hardware
from imagebuild.host.interface import Host
from imagebuild.oci.interface import RemoteImage
from imagebuild.oci.names import KEY_LABEL, MANIFEST_LABEL
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.tags import Destination
from imagebuild.release import sbom, verdicts
from imagebuild.release.publication import Publication
from imagebuild.release.records import Checked, Verdict
from imagebuild.release.releaser import Releaser
from imagebuild.services import Services
from imagebuild.tasks import ResultBuilder, TaskLog

REPOSITORY = "example.invalid/app"
DIGEST = "sha256:" + "d" * 64
KEY = "f" * 64
CHECKS = [{"name": tier, "tier": tier, "run": "true"} for tier in ("cpu", "gpu")]


class MemoryRegistry:
    """A registry that holds one image: the candidate of `app`."""

    def __init__(self):
        self.tags = {f"{REPOSITORY}:candidate-{KEY}": DIGEST}
        self.documents = {}

    def digest(self, reference):
        return reference.digest or self.tags.get(str(reference))

    def inspect(self, reference, platform):
        if self.digest(reference) != DIGEST:
            return None
        labels = {KEY_LABEL: KEY, MANIFEST_LABEL: json.dumps({"recipe": "app", "components": {}})}
        return RemoteImage(DIGEST, DIGEST, labels, 0)

    def require_push_access(self, repository):
        """Let anyone push."""

    def copy(self, image, target):
        self.tags[str(target)] = self.digest(image)

    def read_document(self, reference):
        return self.documents.get(str(reference))

    def write_document(self, reference, media_type, content):
        self.documents[str(reference)] = content


@pytest.fixture
def registry():
    return MemoryRegistry()


@pytest.fixture
def publication(project, registry):
    """A release from a host that has no GPU."""
    project.recipe("example.invalid/base:1", checks=CHECKS)
    [stack] = Project(project.folder / "recipes").load("app").stacks
    host = create_autospec(Host, instance=True)
    host.hardware.return_value = Hardware(why_no_gpu="no GPU here")
    tasks = TaskLog(Services(None, registry, None, host, emit=lambda event: None), "app")
    checker = Checker(stack, tasks, CheckOptions())
    releaser = Releaser(stack, Destination(REPOSITORY), tasks)
    return Publication(checker, releaser, ResultBuilder("app"), is_release=True, allowed=())


def record(publication, **outcomes):
    """Store outcomes by check name. A name that the recipe lacks is a check that it has dropped."""
    known = {check.name: check for check in publication.checker.checks}
    checks = [known.get(name) or replace(known["cpu"], name=name) for name in outcomes]
    results = [check.result(outcomes[check.name], "recorded") for check in checks]
    return publication.releaser.record(publication.releaser.by_key(KEY), checks, results)


def test_a_check_that_cannot_run_here_stops_a_release_before_compiling(publication):
    record(publication, gpu="skip")
    with pytest.raises(CheckError, match="were skipped"):
        publication.refuse_if_unchecked(lambda: KEY)
    reported = [(each.name, each.result, each.detail) for each in publication.report.result.checks]
    assert reported == [("gpu", "skip", "no GPU here")]


def test_a_pass_on_another_host_counts_for_that_key_only(publication):
    record(publication, gpu="pass")
    publication.refuse_if_unchecked(lambda: KEY)
    with pytest.raises(CheckError, match="were skipped"):
        publication.refuse_if_unchecked(lambda: "e" * 64)


def test_an_allowed_skip_needs_no_key(publication):
    publication.allowed = ("gpu",)
    publication.refuse_if_unchecked(lambda: pytest.fail("the key was computed"))
    assert publication.report.result.checks == ()


def test_a_candidate_is_reused_until_it_fails(publication):
    record(publication, cpu="pass", gpu="pass")
    assert replace(publication).look_for(KEY).image.digest == DIGEST
    record(publication, cpu="fail")
    assert replace(publication).look_for(KEY) is None


def test_a_failure_that_a_rebuild_cannot_clear_stops_only_a_release(publication):
    record(publication, gpu="fail")
    with pytest.raises(CheckError, match="check 'gpu' failed: recorded"):
        replace(publication, allowed=("gpu",)).look_for(KEY)
    assert replace(publication, is_release=False).look_for(KEY) is None


def test_a_release_moves_its_tag_and_records_the_skip(publication, registry):
    candidate = record(publication, cpu="pass")
    release = publication.releaser.promote(candidate, publication.checker.checks, ["gpu"])
    assert (release.allowed_skips, registry.tags[f"{REPOSITORY}:app"]) == (("gpu",), DIGEST)
    stored = json.loads(registry.documents[f"{REPOSITORY}:releases-{'d' * 64}"])
    assert [each["allowed_skips"] for each in stored["releases"]] == [["gpu"]]


def test_a_failure_since_the_verdict_was_read_moves_no_tag(publication, registry):
    candidate = record(publication, cpu="pass", gpu="pass")
    record(publication, gpu="fail")
    with pytest.raises(CheckError, match="check 'gpu' failed"):
        publication.releaser.promote(candidate, publication.checker.checks, ["gpu"])
    assert list(registry.tags) == [f"{REPOSITORY}:candidate-{KEY}"]


@given(st.text())
def test_any_text_is_stored_as_release_0_1_stored_it(text):
    checked = Checked(name=text, component=None, tier="cpu", result="fail", detail=text, at="2020")
    verdict = Verdict(digest=DIGEST, checks={"hash": checked})
    assert verdicts.render(verdict) == verdict.model_dump_json(by_alias=True, indent=2).encode()
    assert verdicts.parse(Verdict, verdicts.render(verdict), DIGEST) == verdict


@pytest.mark.parametrize("content", [None, b"{", b"[]", b'{"digest": "sha256:other"}'])
def test_a_missing_damaged_or_foreign_verdict_is_empty(content):
    assert verdicts.parse(Verdict, content, DIGEST) == Verdict(digest=DIGEST)


def test_a_verdict_with_a_newer_schema_is_an_error():
    with pytest.raises(RegistryError, match="has schema 2"):
        verdicts.parse(Verdict, b'{"schema": 2}', DIGEST)


def test_a_package_url_escapes_a_slash_in_a_version_and_omits_what_is_unknown():
    manifest = {
        "recipe": "app",
        "base": {"image": "example.invalid/base", "digest": DIGEST},
        "components": {"rccl": {"version": "release/7.1", "from_base": False}},
    }
    survey = ["deb\tbash\t5.2\t\n", "deb\t\t\t\n"]
    _, *entries = json.loads(sbom.render(manifest, DIGEST, survey, "2020"))["components"]
    assert [each["purl"] for each in entries] == [
        "pkg:generic/rccl@release%2F7.1",
        "pkg:deb/unknown/bash@5.2",
    ]
