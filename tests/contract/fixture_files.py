"""Read and write the fixtures.

In memory, a topic is `{field: {place: value}}`. In a file, each distinct value of a field stands
once, with the places that have it. In a change, the value None means that the place is gone.
"""

import json
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

HERE = Path(__file__).parent
RELEASED = HERE / "fixtures/released"
CHANGED = HERE / "fixtures/changed"
HEADER = "# Written by `python -m tests.contract.record`. Do not edit it.\n"


class Dumper(yaml.SafeDumper):
    def represent_text(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    def represent_places(self, places):
        return self.represent_sequence("tag:yaml.org,2002:seq", places, flow_style=True)

    def ignore_aliases(self, data):
        return True


Dumper.add_representer(str, Dumper.represent_text)
Dumper.add_representer(tuple, Dumper.represent_places)


def read(path):
    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def write(path, document):
    path.write_text(HEADER + yaml.dump(document, Dumper=Dumper, sort_keys=False, width=100))


def grouped(topic):
    result = {}
    for field, places in sorted(topic.items()):
        entries = {}
        for place, value in places.items():
            entry = entries.setdefault(json.dumps(value), {"at": (), "value": value})
            entry["at"] += (place,)
        result[field] = list(entries.values())
    return result


def ungrouped(document):
    return {
        field: {place: entry["value"] for entry in entries for place in entry["at"]}
        for field, entries in document.items()
    }


def released(name):
    """Return what 751bec8 gave."""
    return ungrouped(read(RELEASED / f"{name}.yaml"))


def changes(name):
    return read(CHANGED / f"{name}.yaml")


def expected(name):
    """Return what today's code must give: the released values, with the changes applied."""
    topic = released(name)
    for change in changes(name):
        for field, places in ungrouped(change["fields"]).items():
            merged = topic.get(field, {}) | places
            topic[field] = {place: value for place, value in merged.items() if value is not None}
    return topic


def differences(name, wanted, actual):
    """List each field and place at which `actual` departs from `wanted`."""
    found = []
    for field in sorted(wanted.keys() | actual.keys()):
        old, new = wanted.get(field, {}), actual.get(field, {})
        for place in sorted(old.keys() | new.keys()):
            value = new.get(place)
            if name in ("commands", "flags"):
                value = without_additions(value, old.get(place))
            # As JSON, 300 differs from 300.0, and true from 1.
            if json.dumps(value, sort_keys=True) != json.dumps(old.get(place), sort_keys=True):
                found.append((field, place))
    return found


def without_additions(actual, wanted):
    """Drop the keys that `wanted` lacks, at any depth: a later release may add some."""
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return {key: without_additions(actual[key], wanted[key]) for key in wanted if key in actual}
    if isinstance(actual, list) and isinstance(wanted, list) and len(actual) == len(wanted):
        return [without_additions(*pair) for pair in zip(actual, wanted, strict=True)]
    return actual


def noted_changes(name, actual):
    """Group the differences from 751bec8 under the first note that matches each."""
    notes = read(HERE / "notes.yaml").get(name, [])
    by_note = {}
    for field, place in differences(name, released(name), actual):
        matching = (
            note["why"]
            for note in notes
            if _matches(field, note["of"]) and _matches(place, note.get("at", ["*"]))
        )
        fields = by_note.setdefault(next(matching, None), {})
        fields.setdefault(field, {})[place] = actual.get(field, {}).get(place)
    return [{"note": note, "fields": grouped(fields)} for note, fields in by_note.items()]


def _matches(text, patterns):
    return any(fnmatchcase(text, pattern) for pattern in patterns)
