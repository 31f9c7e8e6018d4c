"""The same inputs give the same digest, and a layer that the registry has is not sent again."""

import re

from imagebuild.engine.connection import Client
from tests.support import docker
from tests.support.project import component
from tests.support.registry import Repository
from tests.support.servers import Proxy

# CAP_NET_RAW, as setcap writes it.
CAPABILITY = r"b'\1\0\0\2\0\x20' + bytes(14)"


def test_two_fresh_runners_give_the_same_image_and_its_bytecode_stays_right(
    project, bases, engine, tmp_path
):
    def module(name):
        return f"echo 'value = 1' >{name}.py; python3 -c 'import {name}'"

    capable = f"import os; os.setxattr('capable', 'security.capability', {CAPABILITY})"
    common = f'touch capable; python3 -c "{capable}"'
    install = f"""
        cd /srv; {module("installed")}; {common}; cp "$OUT/date" .
        chmod +x of_base.py
        sed -i s/1/2/ /opt/lib/edited.py
    """
    components = {
        "lib": component(f'cd "$PREFIX"; {module("compiled")}; {module("edited")}; {common}'),
        "app": component(
            'echo __DATE__ | gcc -E -P - >"$OUT/date"',
            kind="system",
            needs=["lib"],
            install=install,
        ),
    }
    base = bases.new(f"RUN mkdir -p /srv && cd /srv && {module('of_base')}", "tools")
    project.recipe(base, components=components)
    images = []
    for runner in ("one", "two"):
        bases.forget()
        built = project.build(IMAGEBUILD_HOME=str(tmp_path / runner)).expect(0)
        assert built.built == {"lib", "app"}
        images.append(engine.api.inspect_image(built.recipe["image"]))
    assert images[0]["Id"] == images[1]["Id"]
    assert images[0]["Created"] == "2000-01-01T00:00:00Z"

    program = f"""
import os, compiled, installed, of_base, edited
assert edited.value == 2
for path in ('/srv/capable', '/opt/lib/capable'):
    assert os.getxattr(path, 'security.capability') == {CAPABILITY}
"""
    said = docker.run(
        built.recipe["image"],
        'cat /srv/date; python3 -v -c "$PROGRAM"',
        environment={"PROGRAM": program, "PYTHONPATH": "/srv:/opt/lib"},
    )
    assert '"Jan  1 2000"' in said
    valid = re.findall(r"\.pyc matches /(?:srv|opt/lib)/(\w+)\.py", said)
    assert valid == ["compiled", "installed", "of_base"]


def test_runners_that_share_a_cache_push_the_same_digest_and_no_layer_twice(
    project, bases, base, repository, tmp_path
):
    components = {
        "lib": component(f'echo {bases.mark} >"$PREFIX/file"'),
        "app": component('echo 1 >"$OUT/app"', kind="system", install='cp "$OUT/app" /etc'),
    }
    with Proxy(repository.address) as proxy:
        through = f"{proxy.address}/{repository.path}"
        base_digest = bases.publish(base, f"{through}/base:1")
        project.recipe(f"{through}/base:1", components=components)
        builds = []
        for runner in ("one", "two"):
            bases.forget()
            options = ["--push", f"--repository={through}/{runner}", f"--cache={through}/cache"]
            builds.append(project.build(*options, IMAGEBUILD_HOME=str(tmp_path / runner)).expect(0))

    one, two = builds
    assert (one.built, two.built) == ({"lib", "app"}, set())
    assert one.recipe["digest"] == two.recipe["digest"]

    def layers(name, target):
        return Repository(repository.address, f"{repository.path}/{name}").layers(target)

    cached = Repository(repository.address, f"{repository.path}/cache").tags()
    [installed] = (tag for tag in cached if tag.startswith("app.install-"))
    held = {*layers("base", base_digest), *layers("cache", f"lib-{one.step('lib')['key']}")}
    held.update(layers("cache", installed))
    in_image = set(layers("one", one.recipe["digest"]))
    assert held < in_image

    def uploaded(runner):
        finishes = f"PUT /v2/{repository.path}/{runner}/blobs/uploads/.*"
        return {digest for digest in in_image if proxy.count(finishes + digest[7:])}

    assert uploaded("one") == in_image - held
    assert uploaded("two").isdisjoint(held)


def test_a_change_to_the_last_component_copies_no_other(project, base, bases, monkeypatch):
    script = f'echo {bases.mark} $VERSION >"$PREFIX/file"'
    components = {"a": component(script), "b": component(script, needs=["a"])}
    project.recipe(base, components=components)
    project.build().expect(0)
    saved = []
    download = Client.download

    def noting(client, route, name, **query):
        saved.append(name)
        return download(client, route, name, **query)

    monkeypatch.setattr(Client, "download", noting)
    image = project.build("--set=b.version=2").expect(0).recipe["image"]
    described = docker.manifest(image)["components"]
    assert described["b"]["image"] in saved
    assert described["a"]["image"] not in saved
    assert docker.run(image, "cat /opt/?/file").split() == [bases.mark, bases.mark, "2"]
