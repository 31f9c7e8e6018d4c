"""What a runner waits for at once. Each server holds its answer until the others are asked."""

import threading
from pathlib import Path
from unittest import mock

from imagebuild.engine.engine import Engine
from tests.support.docker import wait_for
from tests.support.project import component
from tests.support.servers import Proxy
from tests.support.sources import archive

PATIENCE = 60


def test_the_sources_and_the_cache_arrive_while_the_base_does(
    project, bases, engine, base, repository, cache, web
):
    url = web.add("new.tar.gz", archive({"file": "text"}))
    with Proxy(repository.address) as proxy:
        bases.publish(base, f"{proxy.address}/{repository.path}:1")
        components = {"old": component(), "new": component('cp file "$PREFIX"', url=url)}
        project.recipe(f"{proxy.address}/{repository.path}:1", components=components)
        project.run("lock", "app").expect(0)
        options = [f"--cache={proxy.address}/{cache.path}", "--no-ccache", "--step=old"]
        project.build(*options).expect(0)
        bases.forget()
        engine.images.get(base).remove(force=True)

        # Only the engine asks for a manifest by its digest.
        all_three = threading.Barrier(3, timeout=PATIENCE)
        for path in (repository.path, cache.path):
            proxy.fail(f"/v2/{path}/manifests/sha256", before=all_three.wait)
        web.fail("GET /new", before=all_three.wait)
        built = project.build(*options, "--step=new", IMAGEBUILD_HOME=str(project.home / "fresh"))
    assert not all_three.broken
    assert (built.expect(0).built, built.err.count("from the cache")) == ({"new"}, 1)


def test_a_missing_source_ends_the_download_of_the_base(project, engine, web):
    def endless_pull(self, reference, output, platform):
        is_pulling.set()
        wait_for(lambda: output("Downloading\n"), PATIENCE)

    is_pulling = threading.Event()
    lost = component(url=f"{web.url}/lost.tar.gz", sha256="0" * 64)
    project.recipe(f"{web.address}/base@sha256:{'0' * 64}", components={"lost": lost})
    web.fail("GET /lost", before=lambda: is_pulling.wait(PATIENCE))
    with mock.patch.object(Engine, "pull", endless_pull):
        built = project.build().expect(3, "lost.tar.gz")
    [log] = Path(built.json["evidence"]).rglob("pull.log")
    assert log.read_text().count("Downloading") < PATIENCE


def test_the_cache_is_asked_about_all_compiles_at_once_and_once(project, base, cache):
    project.recipe(base, components={name: component() for name in "abc"})
    with Proxy(cache.address) as proxy:
        barriers = {tag: threading.Barrier(3, timeout=PATIENCE) for tag in ("rebuilt-", "[abc]-")}
        for tag, barrier in barriers.items():
            proxy.fail(f"/manifests/{tag}", before=barrier.wait, times=3)
        project.run("plan", "app", f"--cache={proxy.address}/{cache.path}").expect(0)
        assert proxy.count("/manifests/rebuilt-") == 3
    assert not any(barrier.broken for barrier in barriers.values())
