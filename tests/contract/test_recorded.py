"""Today's code gives what 751bec8 gave, apart from the changes that have a note."""

import json
from hashlib import sha256

import pytest

from tests.contract import fixture_files, stacks
from tests.contract.topics import TOPICS
from tests.support.project import ROOT


@pytest.mark.parametrize("name", TOPICS)
def test_the_recorded_values_hold(name):
    wanted, actual = fixture_files.expected(name), TOPICS[name](ROOT)
    report = [
        f"{field}, at {place}:\n"
        f"  recorded: {wanted.get(field, {}).get(place)!r}\n"
        f"  now:      {actual.get(field, {}).get(place)!r}"
        for field, place in fixture_files.differences(name, wanted, actual)
    ]
    assert not report, "\n".join([f"{len(report)} values differ.", *report[:20]])


@pytest.mark.parametrize("name", TOPICS)
def test_every_difference_from_the_release_has_a_note(name):
    changes = fixture_files.changes(name)
    assert [field for each in changes if not each["note"] for field in each["fields"]] == []


@pytest.mark.parametrize("read", [fixture_files.released, fixture_files.expected])
def test_a_key_is_the_hash_of_its_inputs_so_their_notes_explain_it(read):
    topic = read("steps")
    for place, key in topic["key"].items():
        inputs = {
            field.removeprefix("input "): places[place]
            for field, places in topic.items()
            if field.startswith("input ") and place in places
        }
        assert stacks.digest(stacks.canonical(inputs)) == key, place


@pytest.mark.parametrize(
    ("title", "tier", "timeout"),
    [("default timeout", "static", 300), ("written timeout", "cpu", 300.0)],
)
def test_a_default_timeout_hashes_as_an_integer_and_a_written_one_as_a_float(title, tier, timeout):
    parts = [title, tier, "true", {}, {}, None, None, timeout]
    wanted = sha256(json.dumps(parts).encode()).hexdigest()
    assert fixture_files.released("checks")[title]["own-plain"] == wanted
    assert stacks.check_hashes(ROOT)[title]["own-plain"] == wanted


def test_a_dockerfile_differs_from_the_release_only_where_its_fragment_does():
    def changed(name):
        before, after = fixture_files.released(name), fixture_files.expected(name)
        return fixture_files.differences(name, before, after)

    fragments = {place for field, place in changed("steps") if field == "input Dockerfile"}
    assert {place for _, place in changed("dockerfiles")} == fragments
