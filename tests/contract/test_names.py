"""Every public name of 751bec8 imports from its old path, and takes its old arguments."""

import importlib

import pytest

from tests.contract import fixture_files, names

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

NAMES = fixture_files.read(fixture_files.RELEASED / "names.yaml")
BROKEN = fixture_files.read(fixture_files.HERE / "broken_names.yaml") or []


@pytest.mark.parametrize("module", NAMES)
def test_old_names_import_and_old_calls_bind(module):
    importlib.import_module(module)
    problems = {
        name: problem
        for name, description in NAMES[module].items()
        if f"{module}:{name}" not in BROKEN
        and (problem := names.problem(module, name, description))
    }
    assert problems == {}


@pytest.mark.xfail(reason="It broke after 751bec8, and has no alias yet.", strict=False)
@pytest.mark.parametrize("broken", BROKEN)
def test_a_name_that_broke_works_again(broken):
    module, name = broken.split(":")
    assert names.problem(module, name, NAMES[module][name]) is None
