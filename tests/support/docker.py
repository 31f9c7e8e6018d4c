"""Bases that belong to one test, so that its keys, and what it must remove, are its own."""

import io
import json
import os
import re
import tarfile
import tempfile
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from docker.errors import APIError

from demo.engine import client
from imagebuild.engine.builders.choice import StepTraits
from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Build
from imagebuild.oci.names import CCACHE_REPOSITORY, TEMPORARY_REPOSITORY
from imagebuild.steps.operations import SetEnv, SetLabels
from imagebuild.steps.rendering import render
from tests.support.images import image

SOCKET = os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")
SOCKET_MOUNT = {"Type": "bind", "Source": SOCKET, "Target": "/var/run/docker.sock"}


class Bases:
    def __init__(self):
        self.mark = uuid.uuid4().hex[:12]
        self._pins = set()
        self._others = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for container in self.containers():  # of a run that was killed
            with suppress(APIError):
                client().api.remove_container(container, force=True)
        listed = self._listed()
        self._forget(listed)
        self._remove(
            each
            for each in listed
            if _labels(each).get("imagebuild.test") == self.mark or each["Id"][7:19] in self._others
        )

    def also_remove(self, short_ids):
        """For stages that plain docker made from scratch, which bear no mark."""
        self._others += short_ids

    def new(self, instructions="", parent="tiny", **variables):
        name = f"imagebuild.local/test-base:{self.mark}-{len(self._pins)}"
        parent = parent if ":" in parent else image(parent)
        labels = {"imagebuild.test": self.mark, "imagebuild.test.name": name}
        if instructions or _engine().route(StepTraits(can_be_appended=True)) != "append":
            settings = render([SetEnv((variables,)), SetLabels(labels)])
            text = f"FROM {parent}\n{instructions}\n{settings}"
            job = Build(text, {}, {}, {"": name})
            said = []
            failure = _engine().build(job, said.append, _engine().route(StepTraits()))
            assert failure is None, "".join(said) + failure.message
        else:
            config = _engine().config_of(parent).with_labels(labels)
            config = config.with_environment(config.environment | variables)
            _engine().load(config, [], name, [parent])
        self._pins.add(client().api.inspect_image(name)["Id"])
        return name

    def publish(self, name, reference):
        """Pushes a base, and gives its digest."""
        client().api.tag(name, *reference.rsplit(":", 1))
        said = client().api.push(*reference.rsplit(":", 1), auth_config={})
        digest = re.search(r"digest: (sha256:\w+)", said)[1]
        client().api.remove_image(reference)
        self._pins.add(digest)
        return digest

    def adopt(self, digest):
        """An index of published bases."""
        self._pins.add(digest)

    def made(self):
        """The images that imagebuild has made on these bases."""
        return self._made(self._listed())

    def forget(self):
        """Leaves the engine as a fresh runner's, which has only the base."""
        self._forget(self._listed())

    def _made(self, listed):
        on = {each["Id"]: _base_of(each) for each in listed}

        def is_ours(pin):
            return pin in self._pins or (pin in on and is_ours(on[pin]))

        return [each for each in listed if is_ours(on[each["Id"]])]

    def _forget(self, listed):
        self._remove(self._made(listed))
        for each in listed:  # A compiler cache has the mark in its component's name.
            tags = each["RepoTags"] or ()
            if any(tag.startswith(CCACHE_REPOSITORY) and self.mark in tag for tag in tags):
                self._remove([each])

    def temporary_names(self):
        """Those on these bases, and on images that build on them."""
        ours = client().api.images(filters={"label": f"imagebuild.test={self.mark}"})
        names = (name for each in ours for name in each["RepoTags"] or ())
        return [name for name in names if name.startswith(TEMPORARY_REPOSITORY)]

    def containers(self):
        found = client().api.containers(all=True, filters={"label": f"imagebuild.test={self.mark}"})
        return [container["Id"] for container in found]

    def _listed(self):
        return sorted(client().api.images(), key=lambda each: -each["Created"])

    def _remove(self, images):
        for each in images:
            names = (*(each["RepoTags"] or ()), *(each["RepoDigests"] or ()))
            for name in [name for name in names if "<none>" not in name] or [each["Id"]]:
                with suppress(APIError):  # it went with another name, or goes with its child
                    client().api.remove_image(name)


@cache
def _engine():
    return Engine(print, "host")


def _labels(listed):
    return listed["Labels"] or {}


def _base_of(listed):
    return json.loads(_labels(listed).get("imagebuild.inputs", "{}")).get("base")


def run(name, script, **options):
    """The output of bash in an image. It must succeed."""
    command = ["bash", "-euo", "pipefail", "-c", script]
    container = client().containers.run(
        name, command, entrypoint="", detach=True, network_disabled=True, **options
    )
    try:
        status, said = container.wait()["StatusCode"], container.logs().decode()
    finally:
        container.remove(force=True)
    assert status == 0, said
    return said.strip()


def extract(name, folder, destination):
    container = client().containers.create(name, ["none"])
    try:
        with tarfile.open(fileobj=io.BytesIO(b"".join(container.get_archive(folder)[0]))) as tar:
            tar.extractall(destination, filter="tar")
    finally:
        container.remove()


@dataclass(frozen=True)
class File:
    kind: bytes
    mode: int
    owner: tuple[int, int]
    link: str
    content: bytes = field(repr=False)


def files(name):
    """All that a container of a small image sees, by path."""
    container = client().containers.create(name, ["none"])
    try:
        exported = io.BytesIO(b"".join(container.export()))
    finally:
        container.remove()
    with tarfile.open(fileobj=exported) as tar:
        return {
            f"/{each.name}": File(
                each.type,
                each.mode,
                (each.uid, each.gid),
                each.linkname,
                tar.extractfile(each).read() if each.isreg() else b"",
            )
            for each in tar
        }


def manifest(name):
    return json.loads(run(name, "cat /etc/imagebuild/manifest.json"))


def added_paths(name):
    """Every path in every layer that the image has above its base, deleted later or not."""
    api = client().api
    ours = api.inspect_image(name)
    base = api.inspect_image(json.loads(ours["Config"]["Labels"]["imagebuild.inputs"])["base"])
    with tempfile.TemporaryFile() as file:
        file.writelines(api.get_image(name))
        file.seek(0)
        with tarfile.open(fileobj=file) as saved:
            layers = json.load(saved.extractfile("manifest.json"))[0]["Layers"]
            paths = set()
            for layer in layers[len(base["RootFS"]["Layers"]) :]:
                with tarfile.open(fileobj=saved.extractfile(layer)) as tar:
                    paths |= set(tar.getnames())
    return paths


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result
