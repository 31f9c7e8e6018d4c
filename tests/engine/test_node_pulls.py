"""A node downloads only what has changed, whichever runner builds the change."""

import pytest

from tests.support import docker
from tests.support.project import component
from tests.support.registry import Repository
from tests.support.servers import Proxy
from tests.support.sources import apt_repository, archive

NOISE = "head -c 100000 /dev/urandom >"


def installs(script, **keys):
    return {"kind": "system", "install": script, **keys}


def shared_layers(cache):
    return {tag.partition("-")[0] for tag in cache.tags() if "-on-" in tag}


@pytest.fixture
def private(project, cache):
    """The address at which the tests' registry wants a password, which the project has."""
    with Proxy(cache.address, {"writer:password": "pull,push"}, "Bearer") as proxy:
        account = {"REGISTRY": proxy.address, "USERNAME": "writer", "PASSWORD": "password"}
        project.env |= {f"IMAGEBUILD_PUSH_{part}": text for part, text in account.items()}
        yield proxy.address


def test_a_fresh_runner_costs_a_node_no_more_than_a_warm_one(
    project, bases, published_base, repository, cache, tmp_path
):
    components = {
        "lib": component(f'{NOISE}"$PREFIX/file"'),
        "app": installs(f"{NOISE}/app; rm /etc/passwd", needs=["lib"]),
    }
    project.recipe(published_base, components=components)

    def release(runner, *more):
        options = [
            f"--repository={repository}-{runner}",
            "--tag=1",
            "--cache",
            cache,
            "--no-ccache",
        ]
        home = str(tmp_path / runner)
        return project.build("--push", *options, *more, IMAGEBUILD_HOME=home).expect(0)

    first = release("warm")
    assert shared_layers(cache) == {"app"}
    assert all(len(cache.layers(tag)) == 1 for tag in cache.tags())
    warm = release("warm", "--set=env.CHANGED=1")
    bases.forget()
    fresh = release("fresh", "--set=env.CHANGED=1")
    assert (fresh.built, fresh.step("app")["reason"]) == (set(), "from the cache")
    assert fresh.recipe["digest"] == warm.recipe["digest"] != first.recipe["digest"]
    docker.run(fresh.recipe["image"], "test -s /app; test ! -e /etc/passwd")

    def since_first(release, *options):
        images = ("{repository}@{digest}".format(**each.recipe) for each in (first, release))
        return project.run("diff", *images, *options).expect(0)

    def pull_bytes(release):
        return since_first(release, "--json").json["diffs"][0]["pull_bytes"]

    *_, top = (
        Repository(repository.address, f"{repository.path}-fresh")
        .get("manifests/1")
        .json()["layers"]
    )
    assert pull_bytes(fresh) == pull_bytes(warm) == warm.recipe["pull_bytes"] == top["size"] < 9999
    assert (first.recipe["pull_bytes"], pull_bytes(first)) == (None, 0)
    assert "for a node that has" in since_first(fresh).out


def test_apts_layer_is_shared_until_refresh_finds_a_newer_package(
    project, bases, private, cache, web
):
    sources = f"RUN echo 'deb [trusted=yes] {web.url} ./' >/etc/apt/sources.list"
    project.recipe(bases.new(sources, "tools"), apt=["tool"])

    def on_a_fresh_runner(version):
        apt_repository(web.folder, [f"Package: tool\nVersion: {version}"])
        bases.forget()
        built = project.build("--refresh", "--step=image.apt", f"--cache={private}/{cache.path}")
        step = built.expect(0).step("image.apt")
        image = f"imagebuild.local/image.apt:{step['key']}"
        assert docker.run(image, "dpkg-query --show tool") == f"tool\t{version}"
        return step["action"]

    assert [on_a_fresh_runner(version) for version in (1, 1, 2)] == ["built", "cached", "built"]


def test_a_layer_is_used_only_on_the_files_that_its_script_saw(
    project, bases, published_base, cache
):
    components = {
        "lib": component(f'{NOISE}"$PREFIX/file"'),
        "first": installs(f"{NOISE}/first", needs=["lib"]),
        "second": installs("cat /opt/lib/file /first >/second", needs=["first"]),
    }
    project.recipe(published_base, components=components)

    def steps_run(*options):
        bases.forget()
        built = project.build("--cache", cache, "--no-ccache", *options).expect(0)
        docker.run(
            built.recipe["image"],
            'test "$(cat /opt/lib/file /first | md5sum)" = "$(md5sum </second)"',
        )
        return built.built

    assert steps_run() == {"lib", "first", "second"}
    [tag] = (tag for tag in cache.tags() if tag.startswith("first-"))
    cache.delete(f"manifests/{cache.digest(tag)}")
    held = cache.tags()
    assert (steps_run("--cache-read-only"), cache.tags()) == ({"first", "second"}, held)
    assert steps_run("--rebuild=lib") == {"lib", "first", "second"}
    assert steps_run() == set()


def test_no_layer_that_may_hold_private_files_reaches_a_public_cache(
    project, bases, base, published_base, private, cache, tmp_path
):
    (tmp_path / "bundle.tar.gz").write_bytes(archive({"secret": "vendor"}))
    components = {
        "below": installs("touch /below"),
        "vendor": component('cp secret "$PREFIX"', file="bundle.tar.gz", needs=["below"]),
        "above": installs("cp /opt/vendor/secret /above", needs=["vendor"]),
    }
    project.recipe(published_base, components=components)
    options = [f"--source-dir={tmp_path}", "--step=above", "--no-ccache"]
    project.build(*options, "--cache", cache).expect(0, "above is kept out", "files of vendor")
    assert shared_layers(cache) == {"below"}

    for private_base in (base, published_base.replace(cache.address, private)):
        project.recipe(private_base, components={"other": installs("touch /other")})
        project.build("--step=other", "--cache", cache).expect(0, "files of the base")
    assert shared_layers(cache) == {"below"}


def test_an_outage_of_the_cache_stops_no_script(project, base, cache):
    project.recipe(base, components={"app": installs("touch /app")})
    with Proxy(cache.address) as proxy:
        proxy.fail("/v2/", 503, times=99)
        built = project.build("--step=app", f"--cache={proxy.address}/{cache.path}")
    assert built.expect(0, "app is built without the cache", "HTTP 503").built == {"app"}
