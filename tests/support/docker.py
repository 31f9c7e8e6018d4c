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
from hashlib import sha256

from docker.errors import APIError

from demo.engine import client
from imagebuild.oci.names import CCACHE_REPOSITORY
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
        self.forget()
        self._remove(self._listed(f"imagebuild.test={self.mark}"))
        self._remove(each for each in self._listed() if each["Id"][7:19] in self._others)

    def also_remove(self, short_ids):
        """For stages that plain docker made from scratch, which bear no mark."""
        self._others += short_ids

    def new(self, instructions="", parent="tiny"):
        name = f"imagebuild.local/test-base:{self.mark}-{len(self._pins)}"
        parent = parent if ":" in parent else image(parent)
        text = f"FROM {parent}\nLABEL imagebuild.test={self.mark}\n{instructions}\n"
        # The engine's search of its cache fails if another test removes an image meanwhile.
        file = io.BytesIO(text.encode())
        made, _ = client().images.build(fileobj=file, tag=name, forcerm=True, nocache=True)
        self._pins.add(made.id)
        return name

    def deep(self, count):
        """A base of that many layers. It is loaded, since building it would take minutes."""
        name = f"imagebuild.local/test-base:{self.mark}-deep"
        saved = io.BytesIO(b"".join(client().api.get_image(self.new())))
        with tarfile.open(fileobj=saved) as tar:
            files = {each.name: tar.extractfile(each).read() for each in tar if each.isfile()}
        [manifest] = json.loads(files["manifest.json"])
        config = json.loads(files[manifest["Config"]])
        del config["history"]
        while len(manifest["Layers"]) < count:
            path = f"layer-{len(manifest['Layers'])}.tar"
            files[path] = _tar({path: b""})
            manifest["Layers"].append(path)
            config["rootfs"]["diff_ids"].append(f"sha256:{sha256(files[path]).hexdigest()}")
        files["config.json"] = json.dumps(config).encode()
        manifest |= {"Config": "config.json", "RepoTags": [name]}
        files = {path: files[path] for path in ("config.json", *manifest["Layers"])}
        list(
            client().api.load_image(
                _tar(files | {"manifest.json": json.dumps([manifest]).encode()})
            )
        )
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
        """The images that imagebuild has made on these bases, newest first."""
        ours, pins = [], set(self._pins)
        for each in reversed(self._listed("imagebuild.inputs")):
            if json.loads(each["Labels"]["imagebuild.inputs"])["base"] in pins:
                ours.insert(0, each)
                pins.add(each["Id"])  # it may be a base in its turn
        return ours

    def forget(self):
        """Leaves the engine as a fresh runner's, which has only the base."""
        self._remove(self.made())
        for each in client().api.images(CCACHE_REPOSITORY):
            if any(self.mark in tag for tag in each["RepoTags"] or ()):  # in a component's name
                self._remove([each])

    def containers(self):
        found = client().api.containers(all=True, filters={"label": f"imagebuild.test={self.mark}"})
        return [container["Id"] for container in found]

    def _listed(self, label=None):
        found = client().api.images(filters={"label": label} if label else {"dangling": True})
        return sorted(found, key=lambda each: -each["Created"])

    def _remove(self, images):
        for each in images:
            names = (*(each["RepoTags"] or ()), *(each["RepoDigests"] or ()))
            for name in [name for name in names if "<none>" not in name] or [each["Id"]]:
                with suppress(APIError):  # it went with another name, or goes with its child
                    client().api.remove_image(name)


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def run(name, script, **options):
    """The output of bash in an image. It must succeed."""
    command = ["bash", "-euo", "pipefail", "-c", script]
    container = client().containers.run(
        name, command, entrypoint="", detach=True, network_mode="none", **options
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
