"""Programs that tests run and PyPI lacks. `python -m tests.support.programs` gets them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NAMES = ("actionlint", "apptainer", "cosign", "git-lfs", "skopeo")
FOLDER = Path(__file__).parents[2] / ".cache/programs"
ADVICE = "Install it, or micromamba or conda, with which `make test` takes it from conda-forge."


def path():
    """A PATH that has them, and this interpreter's own scripts."""
    folders = (Path(sys.executable).parent, FOLDER / "bin", os.environ["PATH"])
    return os.pathsep.join(map(str, folders))


def required(name):
    found = shutil.which(name, path=path())
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No {name}. {ADVICE}")


if __name__ == "__main__":
    installer = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    names = (*NAMES, *sys.argv[1:])
    if installer and not all(shutil.which(name, path=path()) for name in names):
        options = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        subprocess.run([installer, "create", *options, f"--prefix={FOLDER}", *names], check=True)
