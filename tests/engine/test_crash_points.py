"""A seeded sample of `make crash-points`, and proof that its cases need the fixes."""

import random
import re
from unittest import mock

import pytest

from imagebuild.oci.refusals import ImmutableTag
from imagebuild.release import ledger, rollback
from imagebuild.release.history import ReleaseLog
from imagebuild.release.promotion import Promotion
from imagebuild.release.recording import Recording
from imagebuild.release.releaser import Releaser
from tests.support import crash_points
from tests.support.crash_points import INTERLEAVED, SCENARIOS

pytestmark = pytest.mark.xdist_group("releases")

TAGS, STALE = crash_points.REGISTRIES


@pytest.mark.parametrize("scenario", [*SCENARIOS, *INTERLEAVED])
def test_the_promises_hold(campaign, scenario):
    seeded = random.Random(scenario)
    cases = campaign.cases(seeded.choice([TAGS, STALE]), scenario)
    writes = [case for case in cases if re.match("PUT .*/manifests/", case.request)]
    for case in (seeded.choice(cases), seeded.choice(writes or cases)):
        campaign.run(case)


def _candidate_tag_first():
    upload = Releaser.upload

    def upload_as_candidate(self, *arguments, **options):
        candidate = upload(self, *arguments, **options)
        self.make_candidate(candidate)
        return candidate

    return mock.patch.object(Releaser, "upload", upload_as_candidate)


def _records_read_once():
    run = Promotion.run

    def run_on_what_is_known(self, known):
        with mock.patch.object(Promotion, "_read_again", return_value=list(known)):
            return run(self, known)

    return mock.patch.object(Promotion, "run", run_on_what_is_known)


def _rollback_never_resumed():
    present = rollback._present

    def as_a_release(*arguments, **options):
        return present(*arguments, **options).model_copy(update={"kind": "release"})

    return mock.patch.object(rollback, "_present", as_a_release)


def _every_pass_is_the_latest():
    return mock.patch.object(ledger, "_objects", return_value=False)


WITHOUT_A_FIX = {
    "a run says that it starts": (
        lambda: mock.patch.object(Recording, "start"),
        ("verify", r"PUT .*/record-\w+-00000003$", "cut before"),
    ),
    "the candidate's tag comes after its records": (
        _candidate_tag_first,
        ("build --candidate", r"PUT .*/record-\w+-00000001$", "cut before"),
    ),
    "a write-once tag may hold what a lost reply stored": (
        lambda: mock.patch(
            "imagebuild.oci.registry.ImmutableTag", type("Other", (ImmutableTag,), {})
        ),
        ("promote", "PUT .*/history-", "lost reply"),
    ),
    "a release is recorded once": (
        lambda: mock.patch.object(ReleaseLog, "newest_release", return_value=None),
        ("promote", "PUT .*/app$", "cut before"),
    ),
    "a rollback is resumed": (_rollback_never_resumed, ("rollback", "PUT .*/app$", "cut after")),
    "the records are read again before tags move": (
        _records_read_once,
        ("a failing verify during promote", "HEAD .*/app$", "another run"),
    ),
    "a pass answers only the failures that it has read": (
        _every_pass_is_the_latest,
        ("a failing verify during a passing verify", "PUT .*-end$", "another run"),
    ),
}


@pytest.mark.parametrize("fix", WITHOUT_A_FIX)
def test_a_case_fails_without_its_fix(campaign, fix):
    take_away, (scenario, request, fault) = WITHOUT_A_FIX[fix]
    with take_away():
        cases = campaign.cases(TAGS, scenario)
        case = next(c for c in cases if re.match(request, c.request) and c.fault == fault)
        with pytest.raises(AssertionError):
            campaign.run(case)
