import re
from unittest import mock

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.cli import github
from tests.support.actions import WORKFLOWS, Runner
from tests.support.project import component
from tests.support.sources import Repo

PERMISSIONS = "case $* in *collaborators/writer/*) echo write;; *collaborators/*) echo read;; esac"


@pytest.mark.parametrize("name", WORKFLOWS)
def test_no_script_has_an_expression_pasted_into_it_and_evidence_is_always_kept(name):
    for job in yaml.safe_load(WORKFLOWS[name].read_text())["jobs"].values():
        scripts = "".join(step.get("run", "") for step in job.get("steps", ()))
        assert "${{" not in scripts
        if re.search(r"imagebuild (build|verify|promote|rollback)", scripts):
            assert job["steps"][-1]["if"] == "always()"
            assert job["steps"][-1]["uses"].startswith("actions/upload-artifact")


@pytest.mark.parametrize("name", WORKFLOWS)
def test_each_job_has_a_timeout(name):
    jobs = yaml.safe_load(WORKFLOWS[name].read_text())["jobs"].values()
    assert all("timeout-minutes" in job for job in jobs if "runs-on" in job)


def test_a_pull_request_gets_no_secret():
    text = WORKFLOWS["pull-request"].read_text()
    assert not re.search(r"secrets[.:]|environment:|pull_request_target|id-token|packages", text)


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


ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


@pytest.mark.parametrize(
    ("settings", "password", "account"),
    [
        ({"REPOSITORY": f"{ECR}/ml", "ROLE": "arn"}, "", [ECR, "AWS", "for eu-west-1"]),
        ({"REPOSITORY": "ghcr.io/org/ml"}, "", ["ghcr.io", "actor", "job's"]),
        ({"REPOSITORY": "ghcr.io/org/ml"}, "own", ["ghcr.io", "me", "own"]),
        ({"REPOSITORY": "ghcr.io.example.org/ml"}, "", ["ghcr.io.example.org", "", ""]),
        (
            {"REPOSITORY": "org/ml", "REGISTRY": "docker.io"},
            "$a %s\r\n",
            ["docker.io", "me", "$a %s"],
        ),
    ],
)
def test_each_kind_of_registry_gets_its_account(project, settings, password, account):
    runner = Runner(project)
    runner.install("aws", '[[ $* == "ecr get-login-password --region "* ]] && echo "for $4"')
    runner.run("login", "registry", **settings).expect(0)
    region = runner.output("region") if "ROLE" in settings else ""
    given = {"HOST": runner.output("host"), "REGION": region, "TOKEN": "job's"}
    given |= {"USERNAME": password and "me", "PASSWORD": password, "GITHUB_ACTOR": "actor"}
    said = runner.run("login", "account", **given).expect(0).out
    names = (f"IMAGEBUILD_PUSH_{part}" for part in ("REGISTRY", "USERNAME", "PASSWORD"))
    assert runner.exported == dict(zip(names, account, strict=True))
    assert said == (f"::add-mask::{account[2]}\n" if region else "")


def test_a_login_that_cannot_work_fails_at_once(project):
    runner = Runner(project)
    runner.install("aws", "exit 254")
    runner.run("login", "account", HOST=ECR, REGION="eu-west-1").expect(254)
    assert "is not ACCOUNT" in runner.run("login", "registry", REGISTRY="a", ROLE="b").expect(2).out
    assert "on one line" in runner.run("login", "account", PASSWORD="a\nb=c").expect(2).out


@pytest.mark.parametrize("name", sorted(WORKFLOWS.keys() - {"pull-request"}))
def test_each_job_of_the_release_may_log_in_and_does(name):
    workflow = yaml.safe_load(WORKFLOWS[name].read_text())
    rights = {"id-token": "write", "packages": "read" if name == "bump" else "write"}
    assert workflow["permissions"] == {"contents": "read", **rights}
    for job in workflow["jobs"].values():
        uses = [step.get("uses") for step in job.get("steps", ())]
        assert ("./.github/actions/login" in uses) == ("environment" in job)


@given(st.lists(st.sampled_from(["::", ":", "#", "##[", " ", "\t", "\n", "\r", "\xa0", "error"])))
def test_no_output_passes_for_a_command(pieces):
    with mock.patch.dict("os.environ", GITHUB_ACTIONS="true"):
        text = github.as_text("".join(pieces))
    assert "##[" not in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert text.replace(" ", "") == "".join(pieces).replace(" ", "")
