"""Every public name of 751bec8 imports from its old path, and takes its old arguments."""

import importlib

import pytest

from tests.contract import fixture_files, names

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NAMES = fixture_files.read(fixture_files.RELEASED / "names.yaml")


@pytest.mark.parametrize("module", NAMES)
def test_old_names_import_and_old_calls_bind(module):
    importlib.import_module(module)
    problems = {
        name: problem
        for name, description in NAMES[module].items()
        if (problem := names.problem(module, name, description))
    }
    assert problems == {}
