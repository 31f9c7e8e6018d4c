import json
import re
from unittest import mock

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.cli import github
from tests.support import logs
from tests.support.actions import WORKFLOWS, Runner
from tests.support.project import component
from tests.support.sources import Repo

PERMISSIONS = "case $* in *collaborators/writer/*) echo write;; *collaborators/*) echo read;; esac"


@pytest.mark.parametrize("name", WORKFLOWS)
def test_no_script_has_an_expression_pasted_into_it_and_evidence_is_always_kept(name):
    for job in yaml.safe_load(WORKFLOWS[name].read_text())["jobs"].values():
        scripts = "".join(step.get("run", "") for step in job.get("steps", ()))
        assert "${{" not in scripts
        if re.search(r"imagebuild (build|verify|promote|rollback|compare|bump)", scripts):
            assert job["steps"][-1]["if"] == "always()"
            assert job["steps"][-1]["uses"].startswith("actions/upload-artifact")


@pytest.mark.parametrize("name", WORKFLOWS)
def test_each_job_has_a_timeout(name):
    jobs = yaml.safe_load(WORKFLOWS[name].read_text())["jobs"].values()
    assert all("timeout-minutes" in job for job in jobs if "runs-on" in job)


def test_a_pull_request_gets_no_secret():
    text = WORKFLOWS["pull-request"].read_text()
    assert not re.search(r"secrets[.:]|environment:|pull_request_target", text)


@pytest.mark.parametrize(
    ("action", "label", "sender", "author", "affected", "admitted"),
    [
        ("labeled", "ciflow/rocm", "writer", "stranger", "false", True),
        ("labeled", "ciflow/rocm", "triager", "writer", "true", False),
        ("labeled", "bug", "writer", "writer", "true", False),
        ("opened", "", "writer", "writer", "true", True),
        ("opened", "", "writer", "writer", "false", False),
        ("opened", "", "stranger", "stranger", "true", False),
        ("synchronize", "", "stranger", "writer", "true", False),
        ("synchronize", "", "writer", "stranger", "true", False),
    ],
)
def test_only_write_access_starts_the_gpu_job(
    project, action, label, sender, author, affected, admitted
):
    runner = Runner(project, PERMISSIONS)
    event = {"ACTION": action, "LABEL": label, "SENDER": sender, "AUTHOR": author}
    runner.run("pull-request", "gate", **event, AFFECTED=affected, NUMBER="7").expect(0)
    assert runner.output("admitted") == str(admitted).lower()
    assert ("labels[]=ciflow/rocm" in runner.asked) == (admitted and action != "labeled")


def test_a_pull_request_is_shown_its_diff_and_its_mistakes(project):
    project.recipe(components={"a": component(version="2.0")})
    Repo(project.folder).commit()
    project.recipe(components={"a": component(version="1.0")})
    runner = Runner(project)
    runner.run("pull-request", "diff", TARGET="main").expect(0)
    assert (runner.output("affected"), "**downgrade**" in runner.summary) == ("true", True)

    project.write("recipes/app.yaml", 'base: {image: a}\n"100%\\n::add-mask::x": 1\n')
    said = runner.run("pull-request", "lint").expect(2).err
    [command] = [line for line in said.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error file=recipes/app.yaml,line=2::")


def test_the_scheduled_bump_proposes_what_is_newer(project, tmp_path):
    upstream, origin = Repo(tmp_path / "upstream"), Repo(tmp_path / "origin")
    upstream.commit(tag="v1.0")
    source = component(git=str(upstream), tag="v{version}", version="1.0")
    project.recipe("imagebuild.local/base:1", components={"a": source})
    project.run("lock", "app").expect(0)
    repo, runner = Repo(project.folder), Runner(project, "[[ $2 != list ]] || echo 0")
    repo.commit()
    repo.git("remote", "add", "origin", origin)
    runner.run("bump", "propose", RECIPE="app").expect(0)
    assert not runner.asked

    upstream.commit(tag="v1.1")
    runner.run("bump", "bump", RECIPE="app").expect(0)
    assert "| `1.0` | `1.1` | upgrade |" in (runner.temp / "evidence/changes.md").read_text()
    runner.run("bump", "propose", RECIPE="app").expect(0)
    assert "1.1" in origin.git("show", "bump/app:recipes/app.yaml")
    assert "pr create --head bump/app" in runner.asked


@pytest.mark.parametrize(("speed", "code"), [(1.0, 0), (0.8, 1)])
def test_a_night_is_compared_with_the_last_that_measured(project, speed, code):
    for run, pace in (("3", speed), ("1", 1.0)):
        log = project.write(f"{run}.log", logs.log(speed=pace))
        check = {"name": "all-reduce", "measurement": project.run("judge", log, "--json").json}
        project.write(
            f"{run}/result.json", json.dumps({"recipes": [{"name": "app", "checks": [check]}]})
        )
    runner = Runner(project, 'if [[ $2 == list ]]; then echo 2 1; else cp -r "$3" "$7"; fi')
    runner.run("nightly", "compare", GITHUB_RUN_ID="3").expect(code)
    assert (runner.temp / "evidence/compare.html").exists()


@given(st.lists(st.sampled_from(["::", ":", "#", "##[", " ", "\t", "\n", "\r", "\xa0", "error"])))
def test_no_output_passes_for_a_command(pieces):
    with mock.patch.dict("os.environ", GITHUB_ACTIONS="true"):
        text = github.as_text("".join(pieces))
    assert "##[" not in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert text.replace(" ", "") == "".join(pieces).replace(" ", "")
