"""The recipe's keys that imported recipes rely on: `prepare`, `context` and `branch: HEAD`."""

import pytest

from imagebuild.sources import git
from imagebuild.sources.git_ref import GitRef
from tests.support.sources import Repo


def test_prepare_comes_after_the_shebang_and_before_the_catalogues_build(project):
    project.recipe(components={"ucx": {"version": "1.18.0", "prepare": "export CC=clang"}})
    project.run("render", "app").expect(0)
    script = project.read("dockerfiles/app/components/ucx/build.sh")
    assert script.startswith("#!/usr/bin/env bash\nexport CC=clang\n")
    assert "./configure" in script


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"components": {"a": {"kind": "system", "install": "x", "prepare": "y"}}}, "no `build`"),
        ({"context": ".."}, "no `dockerfile`"),
        ({"context": "missing", "dockerfile": "Dockerfile"}, "is not a directory"),
    ],
)
def test_a_key_that_could_have_no_effect_is_refused(project, keys, words):
    project.write("recipes/Dockerfile", "ARG STACK\nFROM ${STACK}\n")
    project.recipe(**keys)
    project.run("lint", "app").expect(2, words)


def test_the_branch_head_is_the_default_branch(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit()
    repo.git("checkout", "--quiet", "-b", "develop")
    newest = repo.commit()
    assert git.resolve(GitRef(str(repo), "branch", "HEAD", repo.folder)) == newest
