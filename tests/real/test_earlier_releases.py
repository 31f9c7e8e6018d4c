"""What earlier versions really published still verifies, promotes and rolls back.

It exports those versions from git, and so needs the history.
"""

import shutil
import subprocess

import pytest

from tests.support.project import ROOT, component, finished

# Each has a fault that the image check did not ask about then.
RECIPES = {
    "prefix": {"a": component('ln -s /gone "$PREFIX/link"; mkdir -m 700 "$PREFIX/closed"')},
    "no prefix": {"app": {"kind": "system", "install": "ln -s /gone /opt/link"}},
}


@pytest.mark.parametrize("commit", ["751bec8", "63becdb"])
@pytest.mark.parametrize("components", RECIPES.values(), ids=RECIPES)
def test_releases_and_a_candidate(
    commit, components, project, published_base, repository, tmp_path
):
    archive = tmp_path / "earlier.tar"
    subprocess.run(["git", "archive", "-o", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, tmp_path / "earlier")
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    env = project.environment(PYTHONPATH=str(tmp_path / "earlier"))

    def publish(number, option):
        checks = [{"name": "runs", "run": "true"}]
        project.recipe(published_base, components=components, env={"N": number}, checks=checks)
        built = finished(project.start("build", "app", "--json", option, env=env))
        return built.expect(0).recipe["digest"]

    first, second = publish("1", "--push"), publish("2", "--push")
    candidate = publish("3", "--candidate")

    def run(command, *options):
        return project.run(command, "app", *options).expect(0)

    run("promote", "--digest", first, "--to", f"{repository}-site", "--tag", "app")
    run("rollback")
    assert repository.digest("app") == first
    for digest in (first, second):
        assert "/gone" in run("verify", "--digest", digest).err or "app" in components
    run("promote", "--digest", candidate)
    assert repository.digest("app") == candidate
    run("rollback")
    assert repository.digest("app") == first
