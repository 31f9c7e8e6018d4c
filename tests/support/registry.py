"""Debian's docker-registry on loopback, and what tests ask of it behind imagebuild's back."""

import gzip
import hashlib
import os
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import requests
from docker.types import Mount

from tests.support.docker import wait_for
from tests.support.images import image
from tests.support.servers import free_port

_ACCEPT = {
    "Accept": "application/vnd.docker.distribution.manifest.v2+json,"
    "application/vnd.docker.distribution.manifest.list.v2+json,"
    "application/vnd.oci.image.manifest.v1+json,application/vnd.oci.image.index.v1+json"
}
IN_MEMORY = Mount("/data", None, "tmpfs")


@contextmanager
def container(name, env, **options):
    os.environ["TESTCONTAINERS_RYUK_DISABLED"] = "true"  # it would have to be pulled
    from testcontainers.core.container import DockerContainer

    made = DockerContainer(image(name), env=env).with_kwargs(network_mode="host", **options)
    with made:
        yield made.get_wrapped_container()


@contextmanager
def started(port=None, mounts=(IN_MEMORY,)):
    """Yield the address and the container of a registry. Only with no mounts can it restart."""
    address = f"127.0.0.1:{port or free_port()}"
    quiet = {"REGISTRY_LOG_LEVEL": "error", "REGISTRY_LOG_ACCESSLOG_DISABLED": "true"}
    env = {"REGISTRY_HTTP_ADDR": address, "GOGC": "800", **quiet}
    env["REGISTRY_STORAGE_DELETE_ENABLED"] = "true"
    with container("registry", env, mounts=[*mounts]) as running:
        wait_for(lambda: _answers(address))
        yield address, running


def _answers(address):
    with suppress(requests.ConnectionError):
        return requests.get(f"http://{address}/v2/").ok
    return False


@contextmanager
def with_referrers():
    """The address of go-containerregistry's registry, which has the referrers API."""
    address = f"127.0.0.1:{free_port()}"
    with container("referrers", {"REGISTRY_HTTP_ADDR": address}) as running:
        wait_for(lambda: b"listening on" in running.logs())
        yield address


@dataclass(frozen=True)
class Repository:
    address: str
    path: str

    def __str__(self):
        return f"{self.address}/{self.path}"

    def get(self, what):
        return requests.get(f"http://{self.address}/v2/{self.path}/{what}", headers=_ACCEPT)

    def delete(self, what):
        requests.delete(f"http://{self.address}/v2/{self.path}/{what}").raise_for_status()

    def tags(self):
        return set(self.get("tags/list").json().get("tags") or ())

    def digest(self, tag):
        return self.get(f"manifests/{tag}").headers.get("Docker-Content-Digest")

    def digests(self):
        """By tag. With a full disk, a registry may list a tag that it could not store."""
        return {tag: digest for tag in self.tags() if (digest := self.digest(tag))}

    def layers(self, target):
        return [layer["digest"] for layer in self.get(f"manifests/{target}").json()["layers"]]

    def document(self, kind, digest):
        [layer] = self.layers(f"{kind}-{digest.removeprefix('sha256:')}")
        return self.get(f"blobs/{layer}").json()

    def contents(self):
        """Every manifest and blob that a tag leads to, unpacked. Each must match its digest."""
        found, waiting = {}, [("manifests", digest) for digest in self.digests().values()]
        for kind, digest in waiting:
            if digest not in found:
                response = self.get(f"{kind}/{digest}")
                content = response.content
                assert f"sha256:{hashlib.sha256(content).hexdigest()}" == digest
                found[digest] = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
                parsed = response.json() if kind == "manifests" else {}
                blobs = [parsed["config"], *parsed["layers"]] if "config" in parsed else []
                waiting += [("blobs", each["digest"]) for each in blobs]
                waiting += [("manifests", each["digest"]) for each in parsed.get("manifests", ())]
        return found
