"""A release tag, a record and a provenance say what the image was really made from."""

import json
import re
import shlex
import shutil

import pytest

from imagebuild.host.local_path import LocalPath, digest
from tests.support.project import Project, component
from tests.support.releases import NO_ENGINE
from tests.support.sources import Repo

COPY = 'cp file "$PREFIX"'


@pytest.fixture
def upstream(tmp_path):
    repo = Repo(tmp_path / "upstream")
    repo.commit({"file": "upstream"}, "v1.18.0")
    return repo


def test_what_options_have_changed_is_released_only_under_other_tags_and_says_so(
    project, published_base, repository, cache, upstream, tmp_path
):
    script = f'{COPY}; mkdir -p "$PREFIX/site-packages/elsewhere-2.0.dist-info"'
    components = {"a": component(script, prefix="/srv/a", git=str(upstream), tag="v1.18.0")}
    project.recipe(published_base, components=components)
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    project.run("lock", "app").expect(0)
    commit = Repo(project.folder).commit()
    tree = project.write("../tree/file", "older").parent
    options = ["--source", f"a={tree}", "--set=env.API_TOKEN=s3cret", "--set=env.MODE=fast"]

    for more in ([], ["--rebuild=a"]):
        refused = project.build("--push", *options, *more).expect(2, "--tag", "--source a")
        assert refused.recipe["steps"] == []
    options.remove("--set=env.API_TOKEN=s3cret")
    candidate = project.build("--candidate", *options).expect(0).recipe["digest"]

    (tmp_path / "elsewhere").mkdir()
    other = Project(tmp_path / "elsewhere")
    shutil.copytree(project.folder, other.folder, dirs_exist_ok=True)
    other.env |= {"IMAGEBUILD_REPOSITORY": str(repository), **NO_ENGINE}
    Repo(other.folder).commit({"README": "later"})
    promote = ["promote", "app", "--digest", candidate]
    other.run(*promote).expect(2, "--tag", "--set env.MODE=fast")
    other.run(*promote, "--to", cache).expect(2, "--tag")
    other.run("promote", "app", *options).expect(2, "--tag")
    other.run(*promote, "--to", cache, "--tag={commit}-{a.version}").expect(0)
    other.run(*promote, "--repository", cache).expect(2, "--tag")
    assert "app" not in repository.tags() | cache.tags()

    image = f"{cache}:{commit[:7]}-modified-local"
    said = {
        name: other.run(name, image).expect(0).out for name in ("inspect", "sbom", "provenance")
    }
    for text in said.values():
        assert "1.18.0" not in text
        assert digest(LocalPath(tree))[:12] in text
        assert "tree" in text
        assert str(tmp_path) not in text
    assert "pkg:pypi/elsewhere@2.0" in said["sbom"]
    definition = json.loads(said["provenance"])["predicate"]["buildDefinition"]
    assert definition["externalParameters"]["overrides"] == ["--set env.MODE=fast", "--source a"]
    recipes = {"digest": {"gitCommit": commit}, "annotations": {"modified": True}}
    assert {"name": "recipes", **recipes} in definition["resolvedDependencies"]
    history = other.run("history", "app", "--repository", cache).expect(0).out
    assert f"{commit[:7]}-modified " in history
    assert "with --source a" in history

    # Options that change nothing are no reason to refuse, and an edit is on the record.
    project.recipe(published_base, components=components, description="uncommitted")
    released = project.build("--push", "--refresh", "--set=a.tag=v1.18.0").expect(0).recipe
    [release] = project.run("history", "app", "--json").json["releases"]
    assert (release["commit"], release["modified"], release["overrides"]) == (commit, True, [])

    project.run(*promote, "--tag=dev").expect(0)
    project.run("rollback", "app", "--to=dev", "--tag=app").expect(0)
    project.run("rollback", "app", "--to", released["digest"]).expect(0)
    assert repository.digest("app") == released["digest"]


def test_the_shell_that_a_failed_build_suggests_opens_the_same_code(project, base, upstream):
    script = 'echo "saw $(cat file) $(cat /opt/b/file) $VERSION"; false'
    components = {
        "a": component(script, version="1", path="../other", needs=["b"]),
        "b": component(COPY, git=str(upstream), branch="main"),
    }
    project.recipe(base, components=components)
    project.write("other/file", "other")
    project.write("my tree/file", "mine")
    (project.folder / "recipes").rename(project.folder / "stacks")
    project.run("lock", "app", "--recipes=stacks").expect(0)
    upstream.commit({"file": "newer"})

    options = ["--recipes=stacks", "--source=a=my tree", "--set=a.version=2", "--refresh"]
    failed = project.build(*options).expect(4, "saw mine newer 2")
    [problem] = failed.recipe["error"]["problems"]
    _, *suggested = shlex.split(re.search(r"`(imagebuild shell .*)`", problem["remedy"])[1])
    upstream.commit({"file": "newest"})
    export = ["export", "app", "--format=oci", "--output=app.tar", *options[:-1]]
    project.run(*export).expect(4, "--source 'a=my tree'", "--recipes stacks")
    project.runs_in_own_process = True
    assert "saw mine newer 2" in project.run(*suggested, "-c", script).out
