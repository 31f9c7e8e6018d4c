"""Record how this tree differs from 751bec8, or with --released, record 751bec8 itself first."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import imagebuild
from tests.contract import fixture_files, names
from tests.contract.fixture_files import CHANGED, RELEASED
from tests.contract.topics import TOPICS

COMMIT = "751bec8"
ROOT = Path(__file__).resolve().parents[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", action="store_true", help=f"also record {COMMIT}")
    parser.add_argument("--exported", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.exported:
        return record_released(options.exported)
    if options.released:
        export_and_record()
    return record_changes()


def export_and_record():
    with tempfile.TemporaryDirectory() as folder:
        command = ["git", "archive", COMMIT, "imagebuild", "recipes", "examples"]
        archive = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
        subprocess.run(
            [sys.executable, "-m", "tests.contract.record", "--exported", folder],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join([folder, str(ROOT)])},
            check=True,
        )


def require_imported_from(tree):
    if not Path(imagebuild.__file__).resolve().is_relative_to(tree.resolve()):
        sys.exit(f"imagebuild was imported from {imagebuild.__file__}, and not from {tree}.")


def record_released(tree):
    require_imported_from(tree)
    fixture_files.write(RELEASED / "names.yaml", names.observe(tree))
    for name, observe in TOPICS.items():
        fixture_files.write(RELEASED / f"{name}.yaml", fixture_files.grouped(observe(tree)))
    return 0


def record_changes():
    require_imported_from(ROOT)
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
