"""`outdated` calls nothing up to date whose pin upstream has left."""

import pytest

from tests.contract.registry import Registry
from tests.support.project import component
from tests.support.sources import Repo, archive


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


def test_a_branch_a_tag_a_file_and_a_base_that_have_moved(project, tmp_path, registry):
    repo = Repo(tmp_path / "repo")
    old = repo.commit(tag="v1.0")
    repo.git("branch", "--move", "develop")
    registry.add_image("base", "latest", {})
    project.write("bundles/bundle.tgz", archive({"file": "one"}))
    project.env |= {"IMAGEBUILD_SOURCE_DIR": "bundles", "DOCKER_HOST": "unix:///nonexistent"}
    components = {
        "rccl": {"git": str(repo), "branch": "develop"},
        "branch": component(git=str(repo), branch="develop"),
        "tag": component(git=str(repo), tag="v1.0"),
        "file": component(file="bundle.tgz"),
        "commit": component(git=str(repo), commit=old),
    }
    project.recipe(f"{registry.address}/base:latest", gpu_targets=["gfx942"], components=components)
    project.run("lock", "app").expect(0)
    assert "moved" not in project.run("outdated", "app").expect(0).out

    new = repo.commit(tag="v1.0")
    registry.add_image("base", "latest", {"rebuilt": "yes"})
    project.write("bundles/bundle.tgz", archive({"file": "two"}))
    said = project.run("outdated", "app").expect(0).out
    assert f"the branch has moved: {old[:12]} -> {new[:12]}" in said
    assert "up to date" not in said
    listed = project.run("outdated", "app", "--json").expect(0).recipe["components"]
    moved = {each["name"]: each["moved"] for each in listed if each["moved"]}
    assert moved.keys() == {"base", "rccl", "branch", "tag", "file"}
    assert moved["rccl"] == {"subject": "branch", "locked": old, "upstream": new}

    repo.git("branch", "--move", "renamed")
    project.run("outdated", "app").expect(3, "has no branch 'develop'")
