"""Where the release rule is applied, and what is stored, with a registry in memory."""

import json
from dataclasses import replace
from unittest.mock import create_autospec

import pytest

from imagebuild.checks.checker import Checker, CheckOptions
from imagebuild.errors import CheckError, RegistryError
from imagebuild.host.hardware import Hardware
from imagebuild.host.machine import Machine
from imagebuild.oci.listing import TagList
from imagebuild.oci.names import KEY_LABEL, MANIFEST_LABEL
from imagebuild.oci.registry import Manifest, RemoteImage
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.tags import Destination
from imagebuild.release import format1, sbom, verdicts
from imagebuild.release.history import ReleaseLog
from imagebuild.release.publication import Publication
from imagebuild.release.records import Verdict
from imagebuild.release.releaser import Releaser
from imagebuild.services import Services
from imagebuild.tasks import ResultBuilder, TaskLog

REPOSITORY = "example.invalid/app"
DIGEST = "sha256:" + "d" * 64
KEY = "f" * 64
VERDICT = f"verdict-{'d' * 64}"
CHECKS = [{"name": tier, "tier": tier, "run": "true"} for tier in ("cpu", "gpu")]


def in_format_1(verdict):
    return verdict.model_dump_json(by_alias=True).encode()


def as_note(text):
    return Manifest(json.dumps({"annotations": {"imagebuild.record": text}}).encode(), "")


class MemoryRegistry:
    """A registry that holds one image: the candidate of `app`, with a verdict of format 1."""

    def __init__(self):
        self.images = {f"{REPOSITORY}:candidate-{KEY}": DIGEST}
        self.documents = {VERDICT: in_format_1(Verdict(digest=DIGEST))}
        self.manifests = {}

    def digest(self, reference):
        if reference.target in self.manifests:
            return self.manifests[reference.target].digest
        return reference.digest or self.images.get(str(reference))

    def inspect(self, reference, platform):
        if self.digest(reference) != DIGEST:
            return None
        labels = {KEY_LABEL: KEY, MANIFEST_LABEL: json.dumps({"recipe": "app", "components": {}})}
        return RemoteImage(DIGEST, DIGEST, labels)

    def require_push_access(self, repository):
        """Let anyone push."""

    def copy(self, image, target):
        self.images[str(target)] = self.digest(image)

    def tag_list(self, repository):
        listed = create_autospec(TagList, instance=True)
        listed.starting_with = lambda prefix: [t for t in self.manifests if t.startswith(prefix)]
        return listed

    def referrers(self, image):
        return None

    def manifest(self, reference):
        if reference.target in self.documents:
            return Manifest(json.dumps({"layers": [{"digest": reference.target}]}).encode(), "")
        return self.manifests.get(reference.target)

    def put_manifest(self, manifest, target):
        assert self.manifests.setdefault(target.target, manifest) == manifest

    def blob(self, blob):
        return self.documents[blob.target]

    def upload_blob(self, blob, body):
        """Notes are read from their manifests."""


@pytest.fixture
def registry():
    return MemoryRegistry()


@pytest.fixture
def publication(project, registry):
    """A release from a host that has no GPU."""
    project.recipe("example.invalid/base:1", checks=CHECKS)
    [stack] = Project(project.folder / "recipes").load("app").stacks
    host = create_autospec(Machine, instance=True)
    host.name = "host"
    host.hardware.return_value = Hardware(why_no_gpu="no GPU here")
    tasks = TaskLog(Services(None, registry, None, host, emit=lambda event: None), "app")
    checker = Checker(stack, tasks, CheckOptions())
    releaser = Releaser(stack, Destination(REPOSITORY), tasks)
    return Publication(checker, releaser, ResultBuilder("app"), is_release=True, allowed=())


def record(publication, **outcomes):
    """Store outcomes by check name. A name that the recipe lacks is a check that it has dropped."""
    known = {check.name: check for check in publication.checker.checks}
    checks = [known.get(name) or replace(known["cpu"], name=name) for name in outcomes]
    candidate = publication.releaser.by_key(KEY)
    recording = publication.releaser.recording(candidate)
    for check in checks:
        recording.add_result(check, check.result(outcomes[check.name], "recorded"))
    return candidate.with_record(recording.end())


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
    assert publication.report.result.checks == []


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
    assert (release.allowed_skips, registry.images[f"{REPOSITORY}:app"]) == (["gpu"], DIGEST)
    [stored] = ReleaseLog(registry, candidate.image, "app").releases()
    assert (stored.allowed_skips, stored.tags) == (("gpu",), {"app": None})


def test_a_failure_since_the_verdict_was_read_moves_no_tag(publication, registry):
    candidate = record(publication, cpu="pass", gpu="pass")
    record(publication, gpu="fail")
    with pytest.raises(CheckError, match="check 'gpu' failed"):
        publication.releaser.promote(candidate, publication.checker.checks, ["gpu"])
    assert list(registry.images) == [f"{REPOSITORY}:candidate-{KEY}"]


def store_in_format_1(publication, registry, **outcomes):
    checks = publication.checker.checks
    results = [check.result(outcomes[check.name], "recorded") for check in checks]
    verdict = verdicts.with_results(Verdict(digest=DIGEST), checks, results, "2020")
    registry.documents[VERDICT] = in_format_1(verdict)


def promote(publication):
    candidate = publication.releaser.by_key(KEY)
    return publication.releaser.promote(candidate, publication.checker.checks, ["gpu"])


def test_a_failure_of_format_1_stands_until_a_new_pass_and_can_come_again(publication, registry):
    for cpu in ("pass", "fail"):
        store_in_format_1(publication, registry, cpu=cpu, gpu="fail")
        with pytest.raises(CheckError, match="check 'gpu' failed"):
            promote(publication)
        record(publication, cpu="pass", gpu="pass")
        assert promote(publication).allowed_skips == []


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ((b'"pass"', b'"passed"'), "check 'gpu' failed"),
        ((b'"fail"', b"null"), "may have failed"),
        ((b"{", b"["), "may have failed"),
    ],
)
def test_damage_to_a_verdict_of_format_1_loses_no_failure(publication, registry, damage, said):
    store_in_format_1(publication, registry, cpu="pass", gpu="fail")
    registry.documents[VERDICT] = registry.documents[VERDICT].replace(*damage)
    with pytest.raises(CheckError, match=said):
        promote(publication)


def test_a_damaged_record_counts_as_a_failure_until_the_checks_pass_again(publication, registry):
    record(publication, cpu="pass")
    earlier = set(registry.manifests)
    record(publication, gpu="fail")
    registry.manifests |= dict.fromkeys(registry.manifests.keys() - earlier, as_note("{"))
    with pytest.raises(CheckError, match="may have failed"):
        promote(publication)
    record(publication, cpu="pass", gpu="pass")
    assert promote(publication).published


def test_a_record_with_a_newer_schema_is_an_error(publication, registry):
    registry.manifests[f"record-{'d' * 64}-later-end"] = as_note('{"schema": 4}')
    with pytest.raises(RegistryError, match="has schema 4"):
        promote(publication)


OF_ANOTHER = {
    "digest": "sha256:other",
    "checks": {},
    "releases": [{"tags": ["app"], "allowed_skips": [], "at": "2020"}],
}


@pytest.mark.parametrize("content", [None, b"{", b"[]", json.dumps(OF_ANOTHER).encode()])
def test_a_missing_damaged_or_foreign_document_of_format_1_gives_no_record(content):
    assert format1.of_verdict(content, DIGEST) is None
    assert list(format1.of_releases(content, DIGEST, None)) == []


def test_a_verdict_with_a_newer_schema_is_an_error():
    with pytest.raises(RegistryError, match="has schema 2"):
        format1.of_verdict(b'{"schema": 2}', DIGEST)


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
