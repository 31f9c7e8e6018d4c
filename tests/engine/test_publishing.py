import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import docker, hosts
from tests.support.project import Project, component
from tests.support.registry import Repository
from tests.support.servers import Proxy
from tests.support.sources import Repo

NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent"}
GPU_CHECK = {"name": "has a <GPU>", "tier": "gpu", "run": "test -c /dev/kfd"}


def test_a_pushed_image_runs_when_pulled_by_its_digest(project, bases, published_base, repository):
    project.recipe(
        published_base, components={"a": component('echo made >"$PREFIX/file"', version="1.0")}
    )
    commit = Repo(project.folder).commit()
    # A credential helper that is absent stops nothing.
    config = {"credsStore": "absent", "auths": {"r.example.org": {}}}
    project.write(Path(project.env["DOCKER_CONFIG"], "config.json"), json.dumps(config))
    tags = [
        "--tag={recipe}",
        "--tag=pr-{env.PR}-{a.version}-{commit}",
        f"--repository={repository}",
    ]
    pushed = project.build("--push", *tags, PR="feature/x").expect(0).recipe
    names = ["app", f"pr-feature-x-1.0-{commit[:7]}"]
    assert pushed["tags"] == [f"{repository}:{name}" for name in names]
    assert {
        repository.digest(name) for name in (*names, pushed["immutable_tag"].split(":")[-1])
    } == {pushed["digest"]}
    assert "images:" in project.read("recipes/app.lock")

    bases.forget()
    again = project.build("--push", *tags, PR="feature/x", **NO_ENGINE).expect(0)
    assert (again.recipe["digest"], again.recipe["published"]) == (pushed["digest"], False)
    assert set(again.actions.values()) == {"cached"}
    planned = project.run("plan", "app", "--json", "--repository", repository, **NO_ENGINE)
    assert planned.expect(0).recipe["digest"] == pushed["digest"]

    project.recipe(published_base, components={"a": component(version="0.9")})
    [found] = (
        project.run("diff", f"{repository}:app", "app", "--json", **NO_ENGINE)
        .expect(0)
        .json["diffs"]
    )
    assert found["changes"] == [
        {"subject": "a", "field": "version", "a": "1.0", "b": "0.9", "kind": "downgrade"}
    ]
    assert [each["name"] for each in found["rebuilds"]] == ["a", "image"]
    assert not bases.made()
    assert docker.run(f"{repository}@{pushed['digest']}", "cat /opt/a/file") == "made"


def test_a_base_tag_is_held_by_the_lock_and_followed_by_bump(
    project, bases, published_base, repository
):
    project.recipe(published_base)
    project.run("lock", "app", **NO_ENGINE).expect(0)
    newer = bases.new("ENV NEWER=1")
    for tag in ("v1.9", "v1.10", "v1.11-other", "latest"):
        digest = bases.publish(newer, f"{repository}-base:{tag}")
    project.run("lock", "app", "--check").expect(1, "has moved")
    assert docker.run(project.build().expect(0).recipe["image"], "echo ${NEWER:-old}") == "old"
    assert "v1.9  v1.10\n" in project.run("outdated", "app").expect(0).out
    project.run("bump", "app", "base", "--latest").expect(0)
    assert f"-base:v1.10: {digest}" in project.read("recipes/app.lock")


def test_a_moved_branch_is_held_and_fetch_serves_an_offline_build(project, base, tmp_path):
    repo = Repo(tmp_path / "repo")
    old = repo.commit({"file": "old"})
    project.recipe(
        base, components={"a": component('cp file "$PREFIX"', git=str(repo), branch="main")}
    )
    project.run("fetch", "app").expect(0)
    new = repo.commit({"file": "new"})
    held = project.run("plan", "app", "--json").expect(
        0, f"has moved to {new[:12]}", f"the locked {old[:12]}"
    )

    repo.folder.rename(tmp_path / "away")
    built = project.build("--offline").expect(0)
    assert (built.recipe["key"], docker.run(built.recipe["image"], "cat /opt/a/file")) == (
        held.recipe["key"],
        "old",
    )
    (tmp_path / "away").rename(repo.folder)
    project.run("lock", "app", "--update").expect(0)
    assert project.run("plan", "app", "--json").step("a")["reason"] == "source commit changed"


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ([], 2, "names no repository"),
        (["--repository=https://r.example.org/a"], 2, "is not the name of a repository"),
        (["--repository=r.example.org/a", "--tag=a+b"], 2, "'a+b' is not a valid tag"),
        (["--repository=r.example.org/a", "--tag={env.UNSET}"], 2, "Set UNSET."),
        (["--repository=127.0.0.1:1/a"], 6, "cannot reach 127.0.0.1:1"),
    ],
)
def test_what_cannot_be_published_is_not_compiled(project, base, options, code, said):
    project.recipe(base, components={"a": component()})
    assert not project.build("--push", *options).expect(code, said).built


def test_a_plan_does_without_the_release_repository(project, base):
    project.recipe(base, components={"a": component()}, publish={"repository": "127.0.0.1:1/a"})
    assert project.run("plan", "app", "--json").expect(0, "as if nothing were published").built == {
        "a"
    }


def test_two_recipes_cannot_claim_one_tag(project, base, repository):
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    project.recipe(base, matrix={"env.A": ["1", "2"]})
    built = project.build("--push", "--tag=latest").expect(2, "would both be tagged latest")
    assert [each["status"] for each in built.json["recipes"]] == ["ok", "failed"]
    assert repository.digest("latest") == built.json["recipes"][0]["digest"]
    project.run("promote", "app", "--tag=latest").expect(2, "would both be tagged latest")
    project.build("--candidate", "--tag=a+b").expect(2, "not a valid")


@pytest.mark.parametrize("scheme", ["Basic", "Bearer"])
def test_only_an_account_that_may_write_gets_to_compile(project, bases, base, repository, scheme):
    project.recipe(base)
    with Proxy(
        repository.address, {"reader:s3cret": "pull", "writer:s3cret2": "pull,push"}, scheme
    ) as proxy:
        push = ["--push", f"--repository={proxy.address}/{repository.path}"]

        def account(kind, name, password):
            values = {"REGISTRY": proxy.address, "USERNAME": name, "PASSWORD": password}
            return {f"IMAGEBUILD_{kind}_{key}": value for key, value in values.items()}

        refused = project.build(*push, **account("PUSH", "reader", "s3cret"))
        assert (
            refused.expect(6, f"cannot push {proxy.address}", "reader may push").recipe["digest"]
            is None
        )
        project.build(*push).expect(6, "docker login")
        assert not bases.made()

        env = account("PULL", "reader", "s3cret") | account("PUSH", "writer", "s3cret2")
        pushed = project.build(*push, **env).expect(0)
    assert repository.digest("app") == pushed.recipe["digest"]
    kept = "".join(path.read_text() for path in project.home.glob("logs/**/*.*"))
    assert "s3cret" not in kept + pushed.out + pushed.err + json.dumps(bases.made())


def test_a_release_is_split_between_a_builder_and_a_gpu_host(
    project, bases, published_base, repository, tmp_path
):
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    project.recipe(published_base, checks=[{"name": "runs", "run": "true"}, GPU_CHECK])
    project.build("--push").expect(5, "--candidate", "imagebuild verify", "--allow-skip gpu")
    assert not bases.made()

    digest = project.build("--candidate").expect(0).recipe["digest"]
    project.run("promote", "app", "--digest", digest).expect(5, "has a <GPU> (gpu)")
    project.run("verify", "app", "--digest", digest).expect(5, "no AMD GPU on this host")
    assert "app" not in repository.tags()

    bases.forget()
    (tmp_path / "gpu").mkdir()
    gpu_host = Project(tmp_path / "gpu")
    hosts.make(gpu_host, ["gfx950"])
    gpu_host.write("recipes/app.yaml", project.read("recipes/app.yaml"))
    gpu_host.run("verify", "app", "--repository", repository).expect(3, "no pin for")
    gpu_host.write("recipes/app.lock", project.read("recipes/app.lock"))
    verified = gpu_host.run("verify", "app", "--repository", repository, "--json").expect(0)
    assert verified.recipe["digest"] == digest
    cases = ElementTree.parse(Path(verified.json["evidence"], "junit.xml")).findall("*/testcase")
    assert [case.get("name") for case in cases] == ["runs", "has a <GPU>"]
    assert "has a &lt;GPU&gt;" in Path(verified.json["evidence"], "report.html").read_text()

    stricter = '--set=checks=[{name: runs, run: "true && true"}]'
    project.run("promote", "app", stricter, **NO_ENGINE).expect(5, "not run on this digest")
    project.run("promote", "app", **NO_ENGINE).expect(0)
    assert repository.digest("app") == digest
    project.build("--push", **NO_ENGINE).expect(0)

    with Proxy(repository.address) as other_registry:
        for address, path in ((repository.address, "same"), (other_registry.address, "other")):
            project.run(
                "promote", "app", "--to", f"{address}/{repository.path}/{path}", **NO_ENGINE
            ).expect(0)
            copy = Repository(repository.address, f"{repository.path}/{path}")
            assert copy.digest("app") == digest
            shown = project.run("inspect", f"{copy}:app", "--json").expect(0).json
            assert {check["result"] for check in shown["checks"]} == {"pass"}


def test_an_allowed_skip_is_recorded_and_holds_for_that_run_only(project, base, repository):
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    project.recipe(base, checks=[GPU_CHECK])
    pushed = project.build("--push", "--allow-skip", "gpu").expect(0).recipe
    assert (pushed["allowed_skips"], pushed["checks"][0]["result"]) == (["gpu"], "skip")
    [release] = project.run("history", "app", "--json").expect(0).json["releases"]
    assert release["allowed_skips"] == ["gpu"]
    project.build("--push", "--tag=other").expect(5)
    project.run("promote", "app", "--tag=other").expect(5)
    assert "other" not in repository.tags()
