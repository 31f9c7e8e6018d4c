"""A build that may read what it does not get is warned of, or is given the GPU targets."""

import os

import pytest

from imagebuild.recipe.lint import mentions
from imagebuild.recipe.loading.project import Project
from imagebuild.steps import derive
from tests.support.project import ROOT, component

URL = "https://example.invalid/a.tar.gz"


@pytest.fixture
def warnings(project):
    project.write("recipes/reads/sub/Makefile", "all:\n\thipcc $(GPU_TARGETS) -I$(LIB_OUT)\n")
    project.write("recipes/plain/Makefile", "all:\n\tcc $(AMDGPU_TARGETS)\n")
    project.write("recipes/plain/.git/description", "GPU_TARGETS\n")
    project.write("recipes/gpu.patch", "+ARCH = $(GPU_TARGETS)\n")
    project.write("recipes/helper.sh", 'echo "$GPU_TARGETS" "$FILES/data.txt"\n')
    project.write("recipes/data.txt", "data\n")
    os.mkfifo(project.folder / "recipes/plain/pipe")

    def of(built, gpu_targets=("gfx950",)):
        components = {"a": built, "lib": component(build_output=True)}
        project.recipe(gpu_targets=list(gpu_targets), components=components)
        return project.run("lint").expect(0).err

    return of


@pytest.fixture
def gets_targets(project, warnings):
    def of(built):
        assert "GPU_TARGETS" not in warnings(built)
        [stack] = Project(project.folder / "recipes").load("app").stacks
        steps = {step.name: step for step in derive.compile_steps(stack)}
        return {"gfx950": True, "none": False}[steps["a"].variables["GPU_TARGETS"]]

    return of


@pytest.mark.parametrize(
    "built",
    [
        component("make", path="reads"),
        component("make", path="plain", patches=["gpu.patch"]),
        component('bash "$FILES/helper.sh"', files=["helper.sh"]),
        component("make", url=URL),
        component("./compile", git="https://example.invalid/a", tag="v1"),
    ],
)
def test_a_build_whose_source_may_read_the_targets_gets_them(gets_targets, built):
    assert gets_targets(built)
    assert not gets_targets(built | {"gpu": False})


@pytest.mark.parametrize(
    "built", [component("make", path="plain"), component('cp -r . "$PREFIX"', url=URL)]
)
def test_no_other_build_gets_them(gets_targets, built):
    assert not gets_targets(built)


@pytest.mark.parametrize(
    "built",
    [
        component("make", path="plain"),
        component('make ARCH="$GPU_TARGETS"', url=URL),
        component('cp -r . "$PREFIX"', url=URL),
        component("make", url=URL, from_base="/opt/a"),
        component(files=["helper.sh"], checks=[{"name": "a", "run": 'bash "$FILES/helper.sh"'}]),
    ],
)
def test_a_build_that_lacks_nothing_gets_no_warning(warnings, built):
    assert warnings(built) == ""


def test_a_source_too_large_to_search_may_read_the_targets(gets_targets, monkeypatch):
    monkeypatch.setattr(mentions, "MAX_BYTES", 4)
    assert gets_targets(component("make", path="plain"))


def test_an_output_that_only_the_source_reads_is_a_warning(warnings):
    keys = {"path": "reads", "needs": ["lib"], "gpu": False}
    assert "sub/Makefile mentions LIB_OUT" in warnings(component("make", **keys))
    assert warnings(component("make # reads LIB_OUT", **keys)) == ""


def test_a_file_that_does_not_reach_the_build_is_a_warning(warnings):
    assert "no script of a names data.txt" in warnings(component("make", files=["data.txt"]))
    checks = [{"name": "a", "run": 'cat "$FILES/data.txt"'}]
    keys = {"files": ["helper.sh", "data.txt"], "gpu": False}
    script = 'bash "$FILES/helper.sh"'
    assert "helper.sh mentions data.txt" in warnings(component(script, checks=checks, **keys))
    assert warnings(component(script, **keys)) == ""


def test_the_examples_warn_only_of_the_branch_that_one_follows(project):
    linted = project.run("lint", "--recipes", ROOT / "examples", "--json").expect(0)
    [warning] = (each for recipe in linted.json["recipes"] for each in recipe["warnings"])
    assert "[branch-as-pin]" in warning["message"]
