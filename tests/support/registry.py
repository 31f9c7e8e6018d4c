"""Debian's docker-registry on loopback, and what tests ask of it behind imagebuild's back."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

import requests

from tests.support.docker import wait_for
from tests.support.images import image
from tests.support.servers import free_port

_ACCEPT = {
    "Accept": "application/vnd.docker.distribution.manifest.v2+json,"
    "application/vnd.docker.distribution.manifest.list.v2+json,"
    "application/vnd.oci.image.manifest.v1+json,application/vnd.oci.image.index.v1+json"
}


@contextmanager
def container(name, env, **options):
    os.environ["TESTCONTAINERS_RYUK_DISABLED"] = "true"  # it would have to be pulled
    from testcontainers.core.container import DockerContainer

    made = DockerContainer(image(name), env=env).with_kwargs(network_mode="host", **options)
    with made:
        yield made.get_wrapped_container()


@contextmanager
def started(**options):
    address = f"127.0.0.1:{free_port()}"
    with container("registry", {"REGISTRY_HTTP_ADDR": address}, **options) as running:
        wait_for(lambda: b"listening on" in running.logs())
        yield address, running


@dataclass(frozen=True)
class Repository:
    address: str
    path: str

    def __str__(self):
        return f"{self.address}/{self.path}"

    def get(self, what):
        return requests.get(f"http://{self.address}/v2/{self.path}/{what}", headers=_ACCEPT)

    def tags(self):
        return set(self.get("tags/list").json().get("tags") or ())

    def digest(self, tag):
        return self.get(f"manifests/{tag}").headers.get("Docker-Content-Digest")

    def layers(self, target):
        return [layer["digest"] for layer in self.get(f"manifests/{target}").json()["layers"]]

    def document(self, kind, digest):
        [layer] = self.layers(f"{kind}-{digest.removeprefix('sha256:')}")
        return self.get(f"blobs/{layer}").json()
