"""The Python API, with a real engine and registry."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import imagebuild
from imagebuild.events import Ended, Started
from tests.support.project import component
from tests.support.python_api import examples, inside

CHECK = {"name": "has its file", "tier": "cpu", "run": "test -f /opt/a/file"}


@pytest.mark.parametrize("code", examples(with_engine=True), ids=lambda code: str(len(code)))
def test_the_examples_publish_an_image(project, published_base, repository, code):
    project.recipe(published_base, name="mine", components={"a": component()}, checks=[CHECK])
    namespace = {}
    with inside(project):
        exec(code.replace("registry.example.org/ml/primus", str(repository)), namespace)
    result = namespace["result"]
    [tag] = result.tags
    assert repository.digest(tag.rpartition(":")[2]) == result.digest
    assert (CHECK["name"], "pass") in [(check.name, check.result) for check in result.checks]


def test_a_build_works_in_a_thread_and_prints_nothing(project, base, capfd):
    project.recipe(base, components={"a": component()})
    events = []
    capfd.readouterr()
    with inside(project), ThreadPoolExecutor(1) as pool:
        built = pool.submit(imagebuild.build, "app", on_event=events.append).result()
        planned = imagebuild.plan("app")
    assert capfd.readouterr() == ("", "")
    assert ("a", "built") in [(step.name, step.action) for step in built.steps]
    assert {step.action for step in planned.steps} == {"cached"}
    assert planned.image == built.image
    assert {Started, Ended} <= {type(event) for event in events}


def test_a_failed_step_is_in_the_errors_result(project, base):
    project.recipe(base, components={"a": component("echo it broke; false")})
    with inside(project), pytest.raises(imagebuild.Error) as raised:
        imagebuild.build("app")
    [failed] = [step for step in raised.value.result.steps if step.action == "failed"]
    assert (raised.value.exit_code, failed.name) == (4, "a")
    assert "it broke" in Path(failed.log).read_text()
