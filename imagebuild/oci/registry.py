"""Images in OCI registries: read, tagged and copied without an engine."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urljoin

from requests import Response

from imagebuild.errors import RegistryError
from imagebuild.events import Emit
from imagebuild.oci.interface import RemoteImage
from imagebuild.oci.reference import Reference
from imagebuild.oci.session import Body, Scopes, Session

_OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_OCI_INDEX = "application/vnd.oci.image.index.v1+json"
# With fewer, a registry answers with another format and its digest, or with "not found".
_ACCEPT = {
    "Accept": f"{_OCI_MANIFEST}, {_OCI_INDEX},"
    " application/vnd.docker.distribution.manifest.v2+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json"
}
_PAGE = 1000
_MAX_PAGES = 1000


@dataclass(frozen=True)
class _Manifest:
    """Kept as bytes: written out again, it would have another digest."""

    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return _digest(self.content)

    @property
    def parsed(self) -> Any:
        return json.loads(self.content)


class Registries:
    def __init__(self, emit: Emit, is_insecure: Callable[[str], bool]) -> None:
        self._emit = emit
        self._is_insecure = is_insecure
        self._sessions: dict[str, Session] = {}

    def digest(self, reference: Reference) -> str | None:
        # Docker Hub counts a GET against its rate limit, and a HEAD not.
        response = self._read("HEAD", reference, f"manifests/{reference.target}", accept=[404])
        if response.status_code == 404:
            return None
        return _stated_digest(response) or self._required(reference).digest

    def inspect(self, reference: Reference, platform: str) -> RemoteImage | None:
        if (top := self._manifest(reference)) is None:
            return None
        with _understanding(reference):
            image = top.parsed
            if "manifests" in image:
                image = self._required(
                    reference.at(_for_platform(image, platform, reference))
                ).parsed
            config = json.loads(self._blob(reference, image["config"]["digest"]))
            labels = (config.get("config") or {}).get("Labels") or {}
            return RemoteImage(
                top.digest,
                image["config"]["digest"],
                labels,
                sum(layer["size"] for layer in image["layers"]),
            )

    def tags(self, repository: Reference) -> Sequence[str]:
        found: dict[str, None] = {}
        url = f"{repository.path}/tags/list?n={_PAGE}"
        for _ in range(_MAX_PAGES):
            response = self._session(repository).request(
                "GET", url, _pull(repository), accept=[404]
            )
            with _understanding(repository):
                page = (response.ok and response.json()["tags"]) or []
            is_full = len(page) == _PAGE and page[-1] not in found
            found |= dict.fromkeys(page)
            if "next" in response.links:
                url = urljoin(response.url, response.links["next"]["url"])
            elif is_full:  # a registry need not say that there are more
                url = f"{repository.path}/tags/list?{urlencode({'n': _PAGE, 'last': page[-1]})}"
            else:
                break
        return [*found]

    def require_push_access(self, repository: Reference) -> None:
        """Only an upload shows it: a token is handed out whatever rights it carries."""
        session, scopes = self._session(repository), _push(repository)
        begun = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
        with suppress(RegistryError, KeyError):  # one that is left open expires
            session.request("DELETE", _location(begun), scopes, accept=range(400, 600))

    def copy(self, image: Reference, target: Reference) -> None:
        manifest = self._required(image)
        if image.repository != target.repository:
            with _understanding(image):
                parsed = manifest.parsed
                for child in parsed.get("manifests", ()):
                    self.copy(image.at(child["digest"]), target.at(child["digest"]))
                for blob in (parsed["config"], *parsed["layers"]) if "config" in parsed else ():
                    self._bring(blob["digest"], blob["size"], image, target)
        self._put(manifest, target)

    def copy_signatures(self, image: Reference, target: Reference) -> None:
        tag = _digest_as_tag(image)
        for older in (f"{tag}.sig", f"{tag}.att"):  # cosign 2's
            if self.digest(image.tagged(older)) and not self.digest(target.tagged(older)):
                self.copy(image.tagged(older), target.tagged(older))
        wanted, _ = self._referrers(image)
        held, is_listed_for_us = self._referrers(target) if wanted else ({}, True)
        for digest in wanted.keys() - held.keys():
            self.copy(image.at(digest), target.at(digest))
        if wanted.keys() - held.keys() and not is_listed_for_us:
            index = {"schemaVersion": 2, "mediaType": _OCI_INDEX}
            index["manifests"] = [*(wanted | held).values()]
            self._put(_Manifest(json.dumps(index).encode(), _OCI_INDEX), target.tagged(tag))

    def read_document(self, reference: Reference) -> bytes | None:
        manifest = self._manifest(reference)
        with _understanding(reference):
            return (
                self._blob(reference, manifest.parsed["layers"][0]["digest"]) if manifest else None
            )

    def write_document(self, reference: Reference, media_type: str, content: bytes) -> None:
        def described(media_type: str, blob: bytes) -> dict[str, object]:
            self._upload(reference, _digest(blob), blob)
            return {"mediaType": media_type, "digest": _digest(blob), "size": len(blob)}

        # An image's own type of config, as some registries take no other.
        config = described("application/vnd.oci.image.config.v1+json", b"{}")
        manifest = {"schemaVersion": 2, "mediaType": _OCI_MANIFEST, "artifactType": media_type}
        manifest |= {"config": config, "layers": [described(media_type, content)]}
        self._put(_Manifest(json.dumps(manifest).encode(), _OCI_MANIFEST), reference)

    def _referrers(self, image: Reference) -> tuple[dict[str, Any], bool]:
        """What refers to it, by digest, and whether the registry keeps that list, or a tag does."""
        response = self._read("GET", image, f"referrers/{image.target}", accept=[400, 404, 405])
        with _understanding(image):
            if response.ok:
                index = response.json()
            else:
                tagged = self._manifest(image.tagged(_digest_as_tag(image)))
                index = tagged.parsed if tagged else {}
            return {each["digest"]: each for each in index.get("manifests") or ()}, response.ok

    def _manifest(self, reference: Reference) -> _Manifest | None:
        response = self._read("GET", reference, f"manifests/{reference.target}", accept=[404])
        if response.status_code == 404:
            return None
        manifest = _Manifest(response.content, response.headers.get("Content-Type", ""))
        if reference.digest not in (None, manifest.digest):
            raise RegistryError(f"{reference.registry} gave another manifest than {reference}")
        return manifest

    def _required(self, reference: Reference) -> _Manifest:
        if manifest := self._manifest(reference):
            return manifest
        raise RegistryError(f"the registry has no {reference}")

    def _put(self, manifest: _Manifest, target: Reference) -> None:
        url, headers = (
            f"{target.path}/manifests/{target.target}",
            {"Content-Type": manifest.media_type},
        )
        response = self._session(target).request(
            "PUT", url, _push(target), headers=headers, data=manifest.content
        )
        if (_stated_digest(response) or self.digest(target)) != manifest.digest:
            raise RegistryError(f"{target.registry} did not store {target} as {manifest.digest}")

    def _blob(self, repository: Reference, digest: str) -> bytes:
        content = self._read("GET", repository, f"blobs/{digest}").content
        if _digest(content) != digest:
            raise RegistryError(f"{repository.registry} gave another blob than {digest}")
        return content

    def _bring(self, digest: str, size: int, source: Reference, target: Reference) -> None:
        """Within a registry a blob is mounted. Between two, it flows through this machine."""
        if source.registry == target.registry:
            query = urlencode({"mount": digest, "from": source.path})
            url, scopes = f"{target.path}/blobs/uploads/?{query}", _push(target) + _pull(source)
            if self._session(target).request("POST", url, scopes).status_code == 201:
                return
        url, session = f"{source.path}/blobs/{digest}", self._session(source)
        self._upload(target, digest, lambda: session.stream(url, _pull(source), size))

    def _upload(self, repository: Reference, digest: str, body: Body) -> None:
        session, scopes = self._session(repository), _push(repository)
        headers = {"Content-Type": "application/octet-stream"}
        # A registry forgets an upload that was cut, so then it is begun again.
        for accept in ([400, 404, 416], [400, 404, 416], []):
            blob = f"{repository.path}/blobs/{digest}"
            if session.request("HEAD", blob, scopes, accept=[404]).ok:
                return
            begun = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
            with _understanding(repository):
                place = _location(begun)
            url = f"{place}{'&' if '?' in place else '?'}{urlencode({'digest': digest})}"
            if session.request("PUT", url, scopes, accept=accept, headers=headers, data=body).ok:
                return

    def _read(
        self, method: str, repository: Reference, what: str, accept: Sequence[int] = ()
    ) -> Response:
        url, session = f"{repository.path}/{what}", self._session(repository)
        return session.request(method, url, _pull(repository), accept=accept, headers=_ACCEPT)

    def _session(self, reference: Reference) -> Session:
        if reference.registry not in self._sessions:
            session = Session(reference.registry, self._emit, self._is_insecure)
            self._sessions[reference.registry] = session
        return self._sessions[reference.registry]


@contextmanager
def _understanding(reference: Reference) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"what {reference.registry} says of {reference} is not what a registry would"
        raise RegistryError(message, remedy="Is a proxy or a login page in the way?") from error


def _digest_as_tag(image: Reference) -> str:
    return image.target.replace(":", "-")


def _location(response: Response) -> str:
    return urljoin(response.url, response.headers["Location"])


def _stated_digest(response: Response) -> str | None:
    """A registry need not state one, and may use another algorithm."""
    stated = response.headers.get("Docker-Content-Digest", "")
    return stated if stated.startswith("sha256:") else None


def _for_platform(index: Any, platform: str, reference: Reference) -> str:
    for child in index["manifests"]:
        if (
            "{os}/{architecture}".format_map(
                child.get("platform") or {"os": "", "architecture": ""}
            )
            == platform
        ):
            return str(child["digest"])
    raise RegistryError(f"{reference} has no image for {platform}")


def _pull(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull",)


def _push(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull,push",)


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
