import time
from unittest import mock

from imagebuild.oci.names import temporary_name
from tests.support import docker
from tests.support.project import component, finished
from tests.support.servers import Proxy, error

STACK = {
    "lib": component('echo lib >"$PREFIX/file"; echo header >"$OUT/h"', build_output=True),
    "tool": component('cat "$LIB_OUT/h" >"$PREFIX/file"', needs=["lib"]),
}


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
    second = project.build("--push", "--tag=changed", "--cache-read-only", change).expect(0)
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


def test_a_step_is_uploaded_while_later_ones_run(project, base, cache):
    project.recipe(base, components={"a": component(), "b": component("sleep 600", needs=["a"])})
    process = project.start("build", "app", "--cache", cache)
    try:
        [tag] = docker.wait_for(cache.tags)
    finally:
        process.terminate()
    finished(process).expect(130)
    assert tag.startswith("a-")


def test_what_is_here_needs_no_cache_and_an_outage_is_still_told(project, base, cache):
    project.recipe(base, components={"a": component()})
    project.build("--step=a", "--cache", cache).expect(0)
    with Proxy(cache.address) as proxy:
        proxy.fail("/manifests/", 503, times=99)
        built = project.build(f"--cache={proxy.address}/{cache.path}", "--cache-read-only")
    assert built.expect(0, "the manifest names no digest for a", "HTTP 503").built == set()


def test_a_builder_image_lets_a_base_bump_compile_nothing(project, bases):
    builder, old, new = (bases.new(WHERE=name) for name in ("builder", "old", "new"))
    project.recipe(
        old, builder=builder, components={"a": component('echo "$WHERE" >"$PREFIX/file"')}
    )
    project.build("--step=a").expect(0)
    bumped = project.build("--set", f"base.image={new}").expect(0)
    assert bumped.built == set()
    assert docker.run(bumped.recipe["image"], "cat /opt/a/file; echo $WHERE") == "builder\nnew"


def test_a_base_that_lacks_what_the_builder_had_fails_the_checks(project, bases, base):
    builder = bases.new("RUN echo true >/needed")
    project.recipe(
        base,
        builder=builder,
        components={"a": component('echo ". /needed" >"$PREFIX/a" && bash "$PREFIX/a"')},
        checks=[{"name": "runs", "run": "bash /opt/a/a"}],
    )
    assert project.build().expect(5).check("runs")["result"] == "fail"


def test_gc_removes_only_what_this_home_made(project, bases, base, engine):
    project.recipe(base, components={"a": component()})
    image = project.build().expect(0).recipe["image"]
    theirs = project.build(
        "--step=a", "--set=a.version=2", IMAGEBUILD_HOME=str(project.home / "other")
    )
    assert project.run("gc", "--json").json["removed"] == []
    assert project.run("gc", "--max-size=1K", "--json").json["removed"] == []

    listed = project.run("gc", "--older-than=0", "--dry-run", "--json").expect(0).json["removed"]
    assert sorted(each["kind"] for each in listed) == ["image", "image", "logs", "state"]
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


def test_gc_counts_layers_that_images_share_once(project, base):
    script = 'head -c 1000000 /dev/zero >"$PREFIX/zeros"'
    components = {
        "root": {"from_base": "/usr", "env": {"A": "1"}},
        "app": {"kind": "system", "install": "true", "needs": ["root"]},
        "a": component(script, needs=["app"]),
    }
    project.recipe(base, components=components)
    project.build().expect(0)
    listed = project.run("gc", "--older-than=0", "--dry-run", "--json").expect(0).json["removed"]
    megabytes = {
        each["name"].partition(":")[0].removeprefix("imagebuild.local/"): each["size"] // 10**6
        for each in listed
        if each["kind"] == "image"
    }
    assert megabytes == {"image.before-app": 0, "app": 0, "a": 1, "image": 1}


def test_gc_takes_a_temporary_name_only_when_no_step_can_need_it(project, bases, base, engine):
    name = temporary_name()
    engine.api.tag(base, *name.rsplit(":", 1))

    def listed():
        removed = project.run("gc", "--older-than=0", "--dry-run", "--json").json["removed"]
        return {each["name"]: each["size"] for each in removed}

    assert name not in listed()
    with mock.patch("time.time", return_value=time.time() + 2 * 24 * 3600):
        assert listed()[name] == 0
