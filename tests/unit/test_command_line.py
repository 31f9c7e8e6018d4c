import re
import subprocess
import sys
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import pytest

from imagebuild import __version__
from imagebuild.commands.table import COMMANDS, JOBS
from tests.support.project import ROOT, component, finished


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_and_is_in_the_manual(project, name):
    said = project.run(name, "--help").expect(0).out
    assert f"imagebuild {name}" in said.partition("Example")[2]
    assert f"`{name}" in (ROOT / "docs/reference.md").read_text()


def test_the_help_groups_the_commands_by_job(project):
    said = project.run("--help").expect(0).out
    assert list(JOBS) == ["Write", "Build", "Release", "Look up", "Diagnose"]
    for job, listed in JOBS.items():
        section = said.partition(f"\n{job}:\n")[2].partition("\n\n")[0]
        assert re.findall(r"(?m)^  (\w+) ", section) == [each.name for each in listed]


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("release", "imagebuild build RECIPE --push"),
        ("publish", "imagebuild promote RECIPE"),
        ("test", "imagebuild verify RECIPE"),
        ("biuld", "Did you mean 'build'?"),
    ],
)
def test_a_guessed_command_leads_to_the_right_one(project, typed, advice):
    project.run(typed, "app").expect(2, advice)


def test_the_help_imports_no_command(project):
    program = "from imagebuild.cli import main; import sys; main.run([]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Diagnose" in done.stdout
    assert not {"docker", "pydantic", "imagebuild.commands.build"} & set(done.stdout.split())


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
        "imagebuild.pipeline.loading.open_project", side_effect=ZeroDivisionError("a fault")
    ):
        assert "Traceback" not in project.run("list").expect(70, "a fault", "--debug").err
        project.run("list", "--debug").expect(70, "Traceback")
