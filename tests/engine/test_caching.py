from pathlib import Path

import pytest

from tests.support import docker
from tests.support.project import component, finished
from tests.support.registry import Repository
from tests.support.servers import Proxy, error
from tests.support.sources import patch

STACK = {
    "lib": component('echo lib >"$PREFIX/file"; echo header >"$OUT/h"', build_output=True),
    "tool": component('cat "$LIB_OUT/h" >"$PREFIX/file"', needs=["lib"]),
}


@pytest.fixture
def cache(repository):
    return Repository(repository.address, f"{repository.path}-cache")


def test_jobs_meet_in_the_cache_and_a_fresh_runner_compiles_nothing(
    project, bases, base, cache, repository
):
    project.env |= {"IMAGEBUILD_CACHE": str(cache), "IMAGEBUILD_REPOSITORY": str(repository)}
    project.recipe(base, components=STACK)
    jobs = project.run("plan", "app", "--matrix").expect(0).json["include"]
    assert [(job["step"], job["wave"]) for job in jobs] == [("lib", 1), ("tool", 2)]
    for job in jobs:
        assert project.build("--step", job["step"]).expect(0).built == {job["step"]}
        bases.forget()
    assert project.run("plan", "app", "--matrix").json == {"include": []}
    assert not bases.made()

    first = project.build("--push").expect(0)
    assert (first.built, first.step("tool")["reason"]) == (set(), "from the cache")
    used = docker.manifest(first.recipe["image"])["components"]["tool"]["digest"]
    assert used == cache.digest(f"tool-{first.step('tool')['key']}")

    bases.forget()
    change = '--set=tool.build=echo other >"$PREFIX/file"'
    assert project.run("plan", "app", "--json").recipe["digest"] == first.recipe["digest"]
    assert (
        "tool's build script" in project.run("plan", "app", "--json", change).step("tool")["reason"]
    )
    held = cache.tags()
    second = project.build("--push", "--cache-read-only", change).expect(0)
    assert (second.built, cache.tags()) == ({"tool"}, held)
    before, after = (repository.layers(each.recipe["digest"]) for each in (first, second))
    assert [a == b for a, b in zip(before, after, strict=True)][:3] == [True, True, False]


def test_only_not_found_is_a_miss(project, bases, base, cache):
    project.recipe(base, components={"a": component()})
    with Proxy(cache.address) as proxy:
        option = f"--cache={proxy.address}/{cache.path}"
        for pattern, status, said in (
            ("GET .*/manifests/", 503, "HTTP 503"),
            ("GET .*/manifests/", 403, "cannot pull"),
            ("POST", 403, "--cache-read-only"),
        ):
            fault = proxy.fail(pattern, status, body=error("DENIED", "no"), times=99)
            project.build(option).expect(6, said)
            fault.times = 0
        assert not bases.made()

        proxy.fail("PUT .*/manifests/", 400, body=error("MANIFEST_INVALID", "no"), times=99)
        built = project.build(option, "--step=a").expect(0, "a did not reach the cache")
    project.build("--cache", cache, "--step=a").expect(0)
    assert cache.tags() == {f"a-{built.step('a')['key']}"}

    other = project.run("plan", "app", "--json", "--set=a.version=2").step("a")["key"]
    bases.publish(f"imagebuild.local/a:{built.step('a')['key']}", f"{cache}:a-{other}")
    planned = project.run("plan", "app", "--json", "--set=a.version=2", "--cache", cache)
    assert planned.expect(0, "was made from other inputs").built == {"a"}


def test_two_processes_build_a_step_once(project, base):
    project.recipe(base, components={"a": component('sleep 3; touch "$PREFIX/a"')})
    processes = [project.start("build", "app", "--json", "--step=a") for _ in range(2)]
    assert sorted(finished(each).expect(0).actions["a"] for each in processes) == [
        "built",
        "cached",
    ]


def test_a_builder_image_lets_a_base_bump_compile_nothing(project, bases):
    builder, old, new = (bases.new(f"ENV WHERE={name}") for name in ("builder", "old", "new"))
    project.recipe(
        old, builder=builder, components={"a": component('echo "$WHERE" >"$PREFIX/file"')}
    )
    project.build("--step=a").expect(0)
    bumped = project.build("--set", f"base.image={new}").expect(0)
    assert bumped.built == set()
    assert docker.run(bumped.recipe["image"], "cat /opt/a/file; echo $WHERE") == "builder\nnew"


def test_the_compiler_cache_travels_and_changes_no_key(project, bases, cache, engine):
    name = f"c{bases.mark}"
    for each in "abc":
        project.write(f"recipes/src/{each}.c", f"int {each} = 1;\n")
    project.write("recipes/b.patch", patch("b.c", "int b = 1;", "int b = 2;"))
    script = """echo "char *host = \\"$HOSTNAME\\";" >host.h
        for c in *.c; do gcc -include host.h -c $c -o $PREFIX/$c.o; done
        test ! -e /usr/bin/ccache"""
    project.recipe(bases.new(parent="tools"), components={name: component(script, path="src")})
    ccache = f"imagebuild.local/image.ccache:ccache-{name}-of-app"
    plain = project.run("plan", "app", "--json").step(name)["key"]
    for more, hits in (([], "0 / 3"), ([f"--set={name}.patches=recipes/b.patch"], "2 / 3")):
        built = project.build("--cache", cache, "--step", name, *more).expect(0)
        bases.forget()
        engine.api.remove_image(ccache)
        assert f"Hits: {hits}" in " ".join(Path(built.step(name)["log"]).read_text().split())
        assert (built.step(name)["key"] == plain) == (not more)


def test_gc_removes_only_what_this_home_made(project, bases, base, engine):
    project.recipe(base, components={"a": component()})
    image = project.build().expect(0).recipe["image"]
    theirs = project.build(
        "--step=a", "--set=a.version=2", IMAGEBUILD_HOME=str(project.home / "other")
    )
    assert project.run("gc", "--json").json["removed"] == []
    assert project.run("gc", "--max-size=1K", "--json").json["removed"] == []

    listed = project.run("gc", "--older-than=0", "--dry-run", "--json").expect(0).json["removed"]
    assert sorted(each["kind"] for each in listed) == ["image", "image", "logs"]
    assert len(bases.made()) == 3
    engine.api.tag(image, "imagebuild.local/test-kept", bases.mark)
    project.run("gc", "--older-than=0").expect(0)
    left = {tag for each in bases.made() for tag in each["RepoTags"]}
    assert left == {
        f"imagebuild.local/a:{theirs.step('a')['key']}",
        f"imagebuild.local/test-kept:{bases.mark}",
    }
    assert engine.images.list(base)
    assert not any(project.home.glob("logs/*"))


def test_gc_takes_a_killed_runs_container_and_no_other(project, bases, base, engine):
    project.recipe(base)
    image = project.build().expect(0).recipe["image"]
    engine.containers.create(image, ["true"], labels={"imagebuild.job": ""})
    theirs = engine.containers.create(image, ["true"])
    project.run("gc", "--older-than=0").expect(0, "warning")
    assert bases.containers() == [theirs.id]
    theirs.remove()
    project.run("gc", "--older-than=0").expect(0)
    assert not bases.made()
