"""Today's code reads the documents that 751bec8 wrote."""

import json

import pytest

from imagebuild.checks import definitions
from imagebuild.pins import locks
from imagebuild.recipe.loading.files import Disk
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.tags import ImageInfo
from imagebuild.release import format1, ledger, verdicts
from imagebuild.steps import keys
from tests.contract import documents, fixture_files, stacks

STORED = fixture_files.released("documents")


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("passed", ["pass", "pass", "pass", "pass", "pass"]),
        ("skipped", ["pass", "pass", "pass", "skip", "skip"]),
        ("failed", ["pass", "pass", "fail", "pass", "pass"]),
    ],
)
def test_a_stored_verdict_still_answers_for_each_check(name, outcomes):
    content = STORED["verdict"][name].encode()
    verdict = ledger.verdict(documents.DIGEST, [format1.of_verdict(content, documents.DIGEST)])
    results = verdicts.results(verdict, definitions.of_stack(stacks.own("plain")))
    assert [each.result for each in results] == outcomes


def test_stored_releases_are_read():
    [release] = format1.of_releases(STORED["releases"]["one"].encode(), documents.DIGEST, None)
    assert list(release.tags) == ["old"]
    assert release.allowed_skips == ("gpu",)
    assert release.at == documents.THEN


def test_a_lock_is_read(tmp_path):
    path = tmp_path / "app.lock"
    path.write_text(STORED["lock"]["recipe"])
    assert locks.parse(Disk(), path) == documents.LOCK


def test_the_pins_of_a_refreshed_build_are_read(tmp_path):
    path = tmp_path / "pins.lock"
    path.write_text(STORED["lock"]["refreshed"])
    kept = locks.KeptPins(Project(tmp_path), path)
    assert kept.read() == documents.LOCK | documents.PACKAGES


def test_labels_give_the_recipe_the_key_and_the_manifest():
    subject = ImageInfo.of_labels(STORED["labels"])
    assert subject.recipe == "plain"
    assert subject.key == fixture_files.released("steps")["key"]["own-plain/image"]
    assert subject.versions == {"tool": "1.20"}
    assert subject.manifest == json.loads(STORED["manifest"]["with images"])


def test_labels_give_the_inputs_of_each_step():
    recorded = keys.recorded_inputs(STORED["labels"])
    released = fixture_files.released("steps")["key"]
    assert {name: stacks.digest(stacks.canonical(each)) for name, each in recorded.items()} == {
        "tool": released["own-plain/tool"],
        "image": released["own-plain/image"],
    }
