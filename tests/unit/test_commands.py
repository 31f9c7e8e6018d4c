"""The rules that commands apply before they need an engine."""

import os

import pytest

BASE = "base: {image: example.invalid/base:1}"


@pytest.mark.parametrize("command", ["lint", "render", "build"])
def test_two_files_with_one_name_are_refused(project, tmp_path, command):
    project.write("a/e.yaml", BASE)
    project.write("b/e.yaml", BASE)
    result = project.run(command, "a/e.yaml", "b/e.yaml", DOCKER_HOST=f"unix://{tmp_path}/none")
    result.expect(2, "a/e.yaml and b/e.yaml both give a recipe the name 'e'")


def test_two_broken_files_with_one_name_are_both_reported(project):
    project.write("a/e.yaml", f"{BASE}\ncolour: red")
    project.write("b/e.yaml", f"{BASE}\nshape: round")
    project.run("lint", "a/e.yaml", "b/e.yaml").expect(2, "a/e.yaml:2", "b/e.yaml:2")


def test_one_file_named_twice_is_loaded_once(project):
    path = project.recipe()
    assert project.run("lint", "app", "recipes/app.yaml", path).expect(0).out == "app: ok\n"


@pytest.mark.parametrize(
    ("script", "result", "detail"),
    [
        ("echo git version 2.31.8", "warn", "is version 2.31; git sources need 2.32"),
        ("echo git version 2.9.5", "warn", "is version 2.9;"),
        ("echo git version 2.32.0", "pass", "bin/git"),
        ("echo 'git version 3.0.1 (Apple Git-1)'", "pass", "bin/git"),
        ("exit 1", "warn", "does not say its version"),
    ],
)
def test_doctor_reports_an_old_git(project, tmp_path, script, result, detail):
    git = project.write("bin/git", f"#!/bin/sh\n{script}\n")
    git.chmod(0o755)
    env = {"PATH": f"{git.parent}:{os.environ['PATH']}", "DOCKER_HOST": f"unix://{tmp_path}/none"}
    findings = project.run("doctor", "--json", **env).json["findings"]
    [found] = [each for each in findings if each["name"] == "git"]
    assert found["result"] == result
    assert detail in found["detail"]
