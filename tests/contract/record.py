"""Record how this tree differs from the values of 751bec8."""

import sys

from tests.contract import fixture_files
from tests.contract.fixture_files import CHANGED
from tests.contract.topics import TOPICS
from tests.support.project import ROOT


def main():
    status = 0
    for name, observe in TOPICS.items():
        actual, path = observe(ROOT), CHANGED / f"{name}.yaml"
        if path.exists():
            moved = fixture_files.differences(name, fixture_files.expected(name), actual)
            for field in dict.fromkeys(field for field, _ in moved):
                print(f"{name}: '{field}' has changed. Check that its note is still true.")
        changes = fixture_files.noted_changes(name, actual)
        fixture_files.write(path, changes)
        for change in changes:
            if not change["note"]:
                print(f"{name}: add a note to notes.yaml for {', '.join(change['fields'])}.")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
