import subprocess
from pathlib import Path
from unittest import mock

import pytest
from docker.errors import APIError

from imagebuild.engine.connection import Client
from tests.support import docker
from tests.support.project import component
from tests.support.sources import Repo, archive, patch


def test_apt_packages_reach_only_the_stage_that_they_are_for(project, bases):
    tool = component('hello >"$PREFIX/said"', build_apt=["hello"], run_apt=["numactl"])
    project.recipe(bases.new(parent="tools"), apt=["jq"], components={"tool": tool})
    image = project.build().expect(0).recipe["image"]
    docker.run(image, "grep Hello /opt/tool/said; which jq numactl; ! which hello")
    assert docker.manifest(image)["packages"].keys() == {"jq", "numactl"}


def test_every_kind_of_source_builds_also_with_plain_docker(project, bases, web, tmp_path, buildx):
    inner, outer = Repo(tmp_path / "inner"), Repo(tmp_path / "outer")
    inner.commit({"file": "submodule\n"})
    outer.git("submodule", "add", inner, "lib")
    outer.git("config", "--file", ".gitmodules", "submodule.lib.url", "../inner.git")
    outer.commit({"file": "git\n"}, "v1")
    for repo in (inner, outer):
        repo.git("clone", "--bare", ".", bare := web.folder / f"{repo.folder.name}.git")
        repo.git("-C", bare, "update-server-info")
    web.add("url-1.tar.gz", archive({"file": "unpatched\n"}))
    project.write("private/bundle.tar.xz", archive({"file": "private\n"}, mode="w:xz"))
    project.write("recipes/tree/file", "path\n")
    project.write("recipes/fix.patch", patch("file", "unpatched", "url"))
    copy = 'cat file lib/file 2>/dev/null >"$PREFIX/file" || true'
    components = {
        "a": component(
            copy, version="1", url=web.url + "/url-{version}.tar.gz", patches=["fix.patch"]
        ),
        "b": component(copy, git=f"{web.url}/outer.git", tag="v1"),
        "c": component(copy, file="bundle.tar.xz"),
        "d": component(copy, path="tree"),
    }
    project.recipe(bases.new(parent="tools"), components=components)
    expected = "url\ngit\nsubmodule\nprivate\npath"

    assert project.run("lock", "app", "--source-dir=private").code == 0
    project.run("render", "app").expect(0)
    project.write("dockerfiles/app/private/bundle.tar.xz", project.files()["private/bundle.tar.xz"])
    image = f"imagebuild.local/test-plain:{bases.mark}"
    command = ["docker", "build", "--network=host", f"--tag={image}", "dockerfiles/app"]
    env = project.environment(DOCKER_BUILDKIT="1", DOCKER_CONFIG=buildx)
    subprocess.run(command, cwd=project.folder, env=env, check=True)
    ours = project.build("--locked", "--parallel=4").expect(0)
    assert docker.run(ours.recipe["image"], "cat /opt/?/file") == expected
    assert docker.run(image, "cat /opt/?/file") == expected


def test_a_secret_chooses_buildx_and_reaches_no_log_or_layer(project, base, buildx, engine):
    script = 'cat /run/secrets/TOKEN; wc -c </run/secrets/TOKEN >"$PREFIX/length"'
    project.recipe(base, components={"a": component(script, secrets=["TOKEN"])})
    project.build().expect(2, "a needs the secret TOKEN")
    project.build("--builder=sdk", TOKEN="s3cret").expect(2, "needs BuildKit")
    built = project.build(TOKEN="s3cret", DOCKER_CONFIG=buildx).expect(0)
    image, log = built.recipe["image"], Path(built.step("a")["log"]).read_text()
    assert docker.run(image, "cat /opt/a/length") == "6"
    assert "***" in log
    assert "s3cret" not in log + built.err + str(engine.api.history(image)) + str(
        engine.api.inspect_image(image)
    )
    assert project.run("plan", "app", "--json", TOKEN="another").built == set()


@pytest.mark.parametrize(
    "copy", ["COPY . /app/", "RUN --mount=type=bind,target=/src cp -r /src /app"]
)
def test_a_users_dockerfile_is_the_last_step_and_is_checked(
    project, base, buildx, repository, copy
):
    project.env["DOCKER_CONFIG"] = buildx
    project.write("app/Dockerfile", f"ARG STACK\nFROM ${{STACK}}\n{copy}\n")
    for name, text in {".dockerignore": "*.key", "private.key": "", "main": "one"}.items():
        project.write(f"app/{name}", text)
    check = {"name": "has it", "run": "test ! -e /app/private.key; cat /app/main", "expect": "one"}
    project.recipe(base, dockerfile="../app/Dockerfile", checks=[check])
    project.build("--push", "--repository", repository).expect(0)
    assert (
        project.run("diff", f"{repository}:app", "app", "--json").json["diffs"][0]["rebuilds"] == []
    )
    project.write("app/main", "two")
    plan = project.run("plan", "app", "--json")
    assert (plan.actions, plan.step("image.own")["reason"]) == (
        {"image": "cached", "image.own": "build"},
        "its folder changed",
    )


def test_an_engine_without_the_classic_builder_gets_buildx(project, base, buildx):
    response = mock.Mock(status_code=400)
    gone = APIError("", response, "the classic builder has been removed")
    project.recipe(base, dockerfile="../app/Dockerfile")
    project.write("app/Dockerfile", "ARG STACK\nFROM $STACK\n")
    with mock.patch("docker.APIClient.build", side_effect=gone):
        project.build("--builder=sdk").expect(6, "no classic builder")
        built = project.build(DOCKER_CONFIG=buildx).expect(0)
    assert built.actions["image.own"] == "built"


def test_an_engine_without_buildkit_gets_the_classic_builder(project, bases, base):
    refusal = APIError("", mock.Mock(status_code=400), "buildkit not supported by daemon")
    project.recipe(base, components={"a": component(), "b": component(needs=["a"])})
    with mock.patch.object(Client, "post_build", side_effect=refusal) as asked:
        assert project.build("--step=b").expect(0).built == {"a", "b"}
        assert asked.call_count == 1
        forced = ["--step=a", "--set=a.version=2", "--builder=buildkit"]
        project.build(*forced).expect(6, "the engine has no BuildKit")
    assert not bases.temporary_names()


def test_buildx_leaves_a_continuation_line_as_it_is_and_refuses_a_named_network(
    project, base, buildx
):
    project.env |= {"DOCKER_CONFIG": buildx, "IMAGEBUILD_BUILDER": "buildx"}
    project.write("app/Dockerfile", "ARG STACK\nFROM $STACK\nRUN echo >/text \\\nFROM here\n")
    project.recipe(base, dockerfile="../app/Dockerfile")
    project.build("--network=mine").expect(2, "cannot build on the network 'mine'")
    project.build("--network=mine", "--builder=buildkit").expect(2, "on the network 'mine'")
    project.build("--network=mine", IMAGEBUILD_BUILDER="").expect(6, "docker network ls")
    built = project.build("--network=bridge").expect(0)
    assert docker.run(built.recipe["image"], "cat /text") == "FROM here"
