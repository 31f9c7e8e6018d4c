"""Appending layers on the containerd image store. `make test-containerd` runs this."""

import gzip
import hashlib
import json
from contextlib import contextmanager

import pytest
import requests

from imagebuild.engine.builders.choice import StepTraits
from imagebuild.engine.connection import Client
from imagebuild.engine.engine import Engine
from tests.support import docker
from tests.support.project import component
from tests.support.registry import Repository

STACK = {
    "lib": component('echo lib >"$PREFIX/file"'),
    "app": component('echo app >"$OUT/app"', kind="system", install='cp "$OUT/app" /etc'),
}


@pytest.fixture(autouse=True)
def on_the_containerd_store(engine):
    ours = Engine(print)
    if ours.digests_prove_origin() or ours.route(StepTraits(can_be_appended=True)) != "append":
        pytest.skip("it needs Docker 28 or later, with the containerd store")


def put(repository, what, content, media_type="application/octet-stream"):
    """Store a manifest under a tag, or else a blob. Return its descriptor."""
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    url = f"http://{repository.address}/v2/{repository.path}"
    if what == "blob":
        url = f"{requests.post(f'{url}/blobs/uploads/').headers['Location']}&digest={digest}"
    else:
        url += f"/manifests/{what}"
    requests.put(url, content, headers={"Content-Type": media_type}).raise_for_status()
    return {"mediaType": media_type, "digest": digest, "size": len(content)}


def test_two_fresh_runners_push_one_sound_image_and_never_save_the_base(
    project, bases, base, repository, tmp_path, monkeypatch
):
    bases.publish(base, f"{repository}:one-platform")
    manifest = repository.get("manifests/one-platform")
    child = put(repository, "one-platform", manifest.content, manifest.headers["Content-Type"])
    other = put(repository, "other", manifest.content + b" ", child["mediaType"])
    platforms = ((other, "riscv64"), (child, docker.client().version()["Arch"]))
    listed = [each | {"platform": {"os": "linux", "architecture": cpu}} for each, cpu in platforms]
    kind = "application/vnd.oci.image.index.v1+json"
    index = json.dumps({"schemaVersion": 2, "mediaType": kind, "manifests": listed})
    bases.adopt(put(repository, "base", index.encode(), kind)["digest"])
    project.recipe(f"{repository}:base", components=STACK)

    download, saved = Client.download, []

    @contextmanager
    def noting(*arguments, **query):
        with download(*arguments, **query) as chunks:
            content = b"".join(chunks)
        saved.append(content)
        yield iter([content])

    monkeypatch.setattr(Client, "download", noting)
    digests = set()
    for runner in ("one", "two"):
        bases.forget()
        options = ["--push", f"--repository={repository}-{runner}"]
        built = project.build(*options, IMAGEBUILD_HOME=str(tmp_path / runner)).expect(0)
        assert built.built == {"lib", "app"}
        digests.add(built.recipe["digest"])
    [digest] = digests

    pushed = Repository(repository.address, f"{repository.path}-two")
    contents = pushed.contents()
    config = json.loads(contents[json.loads(contents[digest])["config"]["digest"]])
    unpacked = [hashlib.sha256(contents[each]).hexdigest() for each in pushed.layers(digest)]
    assert config["rootfs"]["diff_ids"] == [f"sha256:{each}" for each in unpacked]
    of_base = repository.layers("one-platform")
    assert pushed.layers(digest)[: len(of_base)] == of_base
    assert max(map(len, saved)) < manifest.json()["layers"][0]["size"]
    assert docker.run(built.recipe["image"], "cat /opt/lib/file /etc/app") == "lib\napp"


def test_a_component_that_the_store_has_in_another_compression_is_still_added(
    project, bases, base, cache
):
    """The engine downloads no layer that it has unpacked already, and then has no such blob."""
    project.recipe(base, components=STACK)
    built = project.build("--cache", cache, "--no-ccache", "--step=lib", "--step=app").expect(0)
    for tag in cache.tags() - {"is-public"}:
        manifest = cache.get(f"manifests/{tag}").json()
        [layer] = manifest["layers"]
        again = gzip.compress(gzip.decompress(cache.get(f"blobs/{layer['digest']}").content), 9)
        manifest["layers"] = [put(cache, "blob", again) | {"mediaType": layer["mediaType"]}]
        put(cache, tag, json.dumps(manifest).encode(), manifest["mediaType"])
    for name, stage in (("lib", "lib"), ("app", "app.out")):
        image = docker.client().images.get(f"imagebuild.local/{stage}:{built.step(name)['key']}")
        image.tag(f"imagebuild.local/test-kept-{name}", bases.mark)
        docker.client().api.remove_image(f"imagebuild.local/{stage}:{built.step(name)['key']}")

    fresh = project.build("--cache", cache, "--no-ccache").expect(0)
    assert fresh.built == set()
    assert docker.run(fresh.recipe["image"], "cat /opt/lib/file /etc/app") == "lib\napp"
