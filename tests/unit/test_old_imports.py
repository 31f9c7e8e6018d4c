"""What programs do with the names of release 0.1, besides importing and calling them."""

import importlib
import pickle
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import pytest

import imagebuild
from imagebuild import api
from imagebuild.api import results
from imagebuild.pins.resolver import PinResolver
from imagebuild.sources import git
from imagebuild.steps import rendering
from imagebuild.steps.operations import From, add_scripts
from imagebuild.steps.step import Step

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def old(path):
    return importlib.import_module(f"imagebuild.{path}")


def test_an_old_name_warns_at_the_callers_line_and_names_the_new_one():
    module = old("workflows.pinning")
    with pytest.warns(DeprecationWarning, match="pins.resolver.PinResolver") as caught:
        assert module.Pinner is PinResolver
    assert caught[0].filename == __file__


def test_a_program_sees_the_warning_for_an_old_module_by_default():
    program = "from imagebuild.core import keys; from imagebuild import ports"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "imagebuild.core.keys is deprecated" in said
    assert "imagebuild.ports is deprecated" in said


def test_the_program_itself_uses_no_old_name():
    command = [sys.executable, "-W", "error::DeprecationWarning", "-m", "imagebuild", "list"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_old_modules_are_attributes_of_their_packages():
    assert imagebuild.core.keys.KEY_FORMAT == "2"
    assert not hasattr(imagebuild, "no_such_module")
    assert not hasattr(imagebuild.core, "no_such_module")


def test_an_old_argument_name_is_also_a_field():
    resolver = old("workflows.pinning").Pinner(ports="first")
    assert (resolver.ports, replace(resolver, ports="second").services) == ("first", "second")


def test_patching_an_old_path_reaches_the_code_and_is_undone():
    real = git.head
    with mock.patch("imagebuild.adapters.git.head") as patched:
        assert git.head is patched
    assert git.head is real


def test_a_function_with_old_argument_names_can_be_pickled():
    build = old("workflows.build").build
    assert pickle.loads(pickle.dumps(build)) is build


def test_a_star_import_brings_the_names_that_have_moved():
    assert "size" in old("cli.options").__all__
    assert "Pinner" in old("workflows.pinning").__all__


def test_the_text_of_a_derived_step_can_be_replaced():
    step = Step("a", (From("image.base", "a"), add_scripts("/a", ["_run.sh"])), ("a",))
    assert isinstance(step, old("model.step").Step)
    longer = replace(step, fragment=step.fragment + "RUN true\n")
    assert rendering.render(longer.operations) == step.fragment + "RUN true\n"
    assert longer.files == step.files


def test_every_type_of_a_result_is_exported():
    kinds = [each for each in vars(results).values() if isinstance(each, type)]
    own = {kind.__name__ for kind in kinds if kind.__module__ == results.__name__}
    assert own <= set(api.__all__)
