from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pytest
import typer

from imagebuild import __version__
from imagebuild.cli.main import app
from tests.support.project import ROOT, component, finished

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_and_is_in_the_manual(project, name):
    said = project.run(name, "--help").expect(0).out
    assert f"imagebuild {name}" in said.partition("Example")[2]
    assert f"`{name}" in (ROOT / "docs/commands.md").read_text()


def test_version(project):
    assert project.run("--version").out == f"imagebuild {__version__}\n"


def test_the_shell_completes_recipes(project):
    project.recipe(name="v25-mine")
    env = project.environment(
        _IMAGEBUILD_COMPLETE="complete_bash", COMP_WORDS="imagebuild build v25-", COMP_CWORD="2"
    )
    assert finished(project.start(env=env)).out.split() == ["v25-mine"]


@pytest.mark.parametrize(
    "words",
    [
        "build",
        "build gone",
        "build --no-such",
        "nothing",
        "build v25.11-ainic --set x",
        "promote x --digest=",
    ],
)
def test_a_usage_error_is_one_json_document(project, words):
    assert (
        project.run(*words.split(), "--json").expect(2, "error: ").json["error"]["exit_code"] == 2
    )


def test_shared_options_may_stand_before_the_command(project):
    project.write("elsewhere/mine.yaml", "extends: v25.11-ainic")
    assert project.run("--json", "--recipes", "elsewhere", "lint").recipe["name"] == "mine"


def test_no_engine_is_a_clear_error_that_leaves_evidence(project, tmp_path):
    project.recipe(components={"a": component()})
    env = {
        "DOCKER_HOST": f"unix://{tmp_path}/none",
        "NCCL_DEBUG": "INFO",
        "NCCL_TOKEN": "s3cret",
        "OTHER": "s3cret",
    }
    result = project.build("--evidence=out", "--set=env.HF_TOKEN=s3cret", **env)
    result.expect(6, "no Docker engine answers", "DOCKER_HOST")
    assert result.recipe["status"] == "failed"
    folder = Path(result.json["evidence"])
    assert "NCCL_DEBUG=INFO" in (folder / "environment.txt").read_text()
    assert ElementTree.parse(folder / "junit.xml").find("testsuite").get("errors") == "1"
    assert "no Docker engine answers" in (folder / "report.html").read_text()
    assert not any("s3cret" in path.read_text() for path in folder.iterdir())
    project.run("doctor", **env).expect(6)


def test_a_traceback_needs_debug(project):
    with mock.patch(
        "imagebuild.commands.loading.open_project", side_effect=ZeroDivisionError("a fault")
    ):
        assert "Traceback" not in project.run("list").expect(70, "a fault", "--debug").err
        project.run("list", "--debug").expect(70, "Traceback")
