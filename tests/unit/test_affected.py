import shutil

import pytest

from tests.support.project import ROOT, component, finished
from tests.support.sources import Repo, patch


@pytest.fixture
def repo(project):
    project.write("recipes/src/file", "old\n")
    project.write("recipes/a.patch", patch("file", "old", "new"))
    project.recipe(name="parent", components={"a": component(path="src", patches=["a.patch"])})
    project.recipe(name="child", extends="parent")
    project.recipe(name="other", matrix={"env.A": ["1", "2"]})
    project.run("render", "--all").expect(0)
    made = Repo(project.folder)
    made.commit()
    made.git("switch", "--quiet", "--create", "work")
    return made


def affected(project):
    found = project.run("diff", "--changed-since=main", "--json").expect(0).json["diffs"]
    return {each["b"] for each in found}


@pytest.mark.parametrize(
    ("path", "added", "names"),
    [
        ("README.md", "words", set()),
        ("recipes/parent.yaml", "# a comment", set()),
        ("recipes/parent.yaml", "apt: [jq]", {"parent", "child"}),
        ("recipes/child.yaml", "checks: [{name: new, run: 'true'}]", {"child"}),
        ("recipes/child.yaml", "publish: {tags: [new]}", {"child"}),
        ("recipes/a.patch", "more", {"parent", "child"}),
        ("recipes/src/added", "more", {"parent", "child"}),
        (
            "recipes/child.lock",
            f"schema: 1\nimages: {{'example.invalid/base:1': 'sha256:{'1' * 64}'}}",
            {"child"},
        ),
        ("recipes/other.yaml", "  - '3'", {"other-3"}),
        ("recipes/new.yaml", "extends: child", {"new"}),
        ("dockerfiles/child/Dockerfile", "# from a newer imagebuild", {"child"}),
    ],
)
def test_a_recipe_is_affected_through_any_file_that_it_reads(project, repo, path, added, names):
    with (project.folder / path).open("a") as file:
        file.write(f"{added}\n")
    assert affected(project) == names


def test_what_main_has_done_since_is_not_the_branchs_work(project, repo):
    repo.git("switch", "--quiet", "main")
    repo.commit({"recipes/child.yaml": "extends: parent\napt: [jq]"})
    repo.git("switch", "--quiet", "work")
    assert affected(project) == set()
    built = project.run("build", "--changed-since=main", "--json", DOCKER_HOST="unix:///none")
    assert built.expect(0, "no recipe has changed").json["recipes"] == []


def test_a_mended_recipe_is_affected_and_a_broken_one_is_an_error(project, repo):
    repo.commit({"recipes/child.yaml": "extends: gone"})
    project.run("diff", "--changed-since=main").expect(2, "no recipe 'gone'")
    project.recipe(name="child", extends="parent")
    assert project.run("diff", "--changed-since=HEAD", "--json").json["diffs"][0]["b"] == "child"


@pytest.mark.parametrize("revision", ["origin/gone", ""])
def test_a_revision_that_is_not_there_is_no_empty_choice(project, repo, revision):
    project.run("build", f"--changed-since={revision}").expect(2, "cannot read the revision")


def test_a_file_that_dockerignore_leaves_out_affects_nothing(project, repo):
    project.recipe(name="other", dockerfile="../app/Dockerfile")
    repo.commit({"app/Dockerfile": "ARG STACK\nFROM ${STACK}\n", "app/.dockerignore": "*.md"})
    repo.git("branch", "--force", "main")
    project.write("app/notes.md", "")
    assert affected(project) == set()
    project.write("app/main.py", "")
    assert affected(project) == {"other"}


@pytest.mark.parametrize(
    ("path", "added", "names"),
    [
        ("README.md", "words", set()),
        ("imagebuild/catalog/openmpi/exchange.sh", "true", {"mpi"}),
        ("recipes/components/own/works.sh", "true", {"own"}),
        ("recipes/components/own/component.yaml", "secrets: [TOKEN]", {"own"}),
        ("imagebuild/scripts/survey-linkage.sh", "true", {"mpi", "own"}),
    ],
)
def test_a_change_to_a_catalogues_check_affects_its_users(project, path, added, names):
    """The project holds imagebuild itself, as imagebuild's own repository does."""
    shutil.copytree(ROOT / "imagebuild", project.folder / "imagebuild")
    project.write(".gitignore", "__pycache__\n")
    project.write("recipes/components/own/works.sh", "true\n")
    project.write(
        "recipes/components/own/component.yaml",
        """
        build: touch "$PREFIX/file"
        files: [works.sh]
        checks: [{name: works, run: 'bash "$FILES/works.sh"'}]
        """,
    )
    project.recipe(name="mpi", components={"ucx": "1.15.0", "openmpi": "4.1.6"})
    project.recipe(name="own", components={"own": {}})
    Repo(project.folder).commit()
    with (project.folder / path).open("a") as file:
        file.write(f"{added}\n")
    found = finished(project.start("diff", "--changed-since=main", "--json")).expect(0)
    assert {each["b"] for each in found.json["diffs"]} == names
