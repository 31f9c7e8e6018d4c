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
# If a format is left out, a registry converts the manifest, which changes its digest, or says 404.
_ACCEPT = {
    "Accept": f"{_OCI_MANIFEST}, {_OCI_INDEX},"
    " application/vnd.docker.distribution.manifest.v2+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json"
}
_PAGE = 1000
_MAX_PAGES = 1000
_UPLOAD_ATTEMPTS = 3
_UPLOAD_FORGOTTEN = (400, 404, 416)


@dataclass(frozen=True)
class _Manifest:
    """A manifest's exact bytes. Serialising it again would change its digest."""

    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return _digest(self.content)

    @property
    def parsed(self) -> Any:
        return json.loads(self.content)


class Registries:
    """The real Registry. It keeps one session for each registry host."""

    def __init__(self, emit: Emit, is_insecure: Callable[[str], bool]) -> None:
        self._emit = emit
        self._is_insecure = is_insecure
        self._sessions: dict[str, Session] = {}

    def digest(self, reference: Reference) -> str | None:
        # Docker Hub counts a GET against its rate limit, but not a HEAD.
        response = self._read("HEAD", reference, f"manifests/{reference.target}", accept=[404])
        if response.status_code == 404:
            return None
        return _stated_digest(response) or self._require_manifest(reference).digest

    def inspect(self, reference: Reference, platform: str) -> RemoteImage | None:
        if (top := self._manifest(reference)) is None:
            return None
        with _parsing_response(reference):
            image = top.parsed
            if "manifests" in image:
                child = reference.at(_digest_for_platform(image, platform, reference))
                image = self._require_manifest(child).parsed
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
                "GET", url, _pull_scopes(repository), accept=[404]
            )
            with _parsing_response(repository):
                listed = response.json()["tags"] if response.ok else None
            page = listed or []
            is_full = len(page) == _PAGE and page[-1] not in found
            found |= dict.fromkeys(page)
            if "next" in response.links:
                url = urljoin(response.url, response.links["next"]["url"])
            elif is_full:  # Some registries send no link to the next page.
                url = f"{repository.path}/tags/list?{urlencode({'n': _PAGE, 'last': page[-1]})}"
            else:
                break
        return [*found]

    def require_push_access(self, repository: Reference) -> None:
        """Start an upload and cancel it. A token proves nothing: one is given even to readers."""
        session = self._session(repository)
        scopes = _push_scopes(repository)
        started = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
        with suppress(RegistryError, KeyError):  # An upload that stays open expires.
            session.request("DELETE", _location(started), scopes, accept=range(400, 600))

    def copy(self, image: Reference, target: Reference) -> None:
        manifest = self._require_manifest(image)
        if image.repository != target.repository:
            with _parsing_response(image):
                parsed = manifest.parsed
                for child in parsed.get("manifests", ()):
                    self.copy(image.at(child["digest"]), target.at(child["digest"]))
                if "config" in parsed:
                    for blob in (parsed["config"], *parsed["layers"]):
                        self._copy_blob(blob["digest"], blob["size"], image, target)
        self._put(manifest, target)

    def copy_signatures(self, image: Reference, target: Reference) -> None:
        tag = _digest_as_tag(image)
        for cosign2_tag in (f"{tag}.sig", f"{tag}.att"):
            original, copy = image.tagged(cosign2_tag), target.tagged(cosign2_tag)
            if self.digest(original) and not self.digest(copy):
                self.copy(original, copy)
        wanted, _ = self._referrers(image)
        if not wanted:
            return
        present, has_referrers_api = self._referrers(target)
        missing = wanted.keys() - present.keys()
        for digest in missing:
            self.copy(image.at(digest), target.at(digest))
        if missing and not has_referrers_api:
            index = {"schemaVersion": 2, "mediaType": _OCI_INDEX}
            index["manifests"] = [*(wanted | present).values()]
            self._put(_Manifest(json.dumps(index).encode(), _OCI_INDEX), target.tagged(tag))

    def read_document(self, reference: Reference) -> bytes | None:
        manifest = self._manifest(reference)
        if manifest is None:
            return None
        with _parsing_response(reference):
            return self._blob(reference, manifest.parsed["layers"][0]["digest"])

    def write_document(self, reference: Reference, media_type: str, content: bytes) -> None:
        def upload_and_describe(media_type: str, blob: bytes) -> dict[str, object]:
            self._upload(reference, _digest(blob), blob)
            return {"mediaType": media_type, "digest": _digest(blob), "size": len(blob)}

        # Some registries accept only an image's media type for the config.
        config = upload_and_describe("application/vnd.oci.image.config.v1+json", b"{}")
        manifest = {"schemaVersion": 2, "mediaType": _OCI_MANIFEST, "artifactType": media_type}
        manifest |= {"config": config, "layers": [upload_and_describe(media_type, content)]}
        self._put(_Manifest(json.dumps(manifest).encode(), _OCI_MANIFEST), reference)

    def _referrers(self, image: Reference) -> tuple[dict[str, Any], bool]:
        """Return the image's referrers by digest, and whether the registry has the referrers API.

        Without that API, the list is kept in an index under a tag.
        """
        response = self._read("GET", image, f"referrers/{image.target}", accept=[400, 404, 405])
        with _parsing_response(image):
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
            raise RegistryError(f"{reference.registry} sent the wrong manifest for {reference}")
        return manifest

    def _require_manifest(self, reference: Reference) -> _Manifest:
        if manifest := self._manifest(reference):
            return manifest
        raise RegistryError(f"the registry has no {reference}")

    def _put(self, manifest: _Manifest, target: Reference) -> None:
        url = f"{target.path}/manifests/{target.target}"
        headers = {"Content-Type": manifest.media_type}
        response = self._session(target).request(
            "PUT", url, _push_scopes(target), headers=headers, data=manifest.content
        )
        if (_stated_digest(response) or self.digest(target)) != manifest.digest:
            raise RegistryError(f"{target.registry} did not store {target} as {manifest.digest}")

    def _blob(self, repository: Reference, digest: str) -> bytes:
        content = self._read("GET", repository, f"blobs/{digest}").content
        if _digest(content) != digest:
            raise RegistryError(
                f"{repository.registry} sent the wrong content for the blob {digest}"
            )
        return content

    def _copy_blob(self, digest: str, size: int, source: Reference, target: Reference) -> None:
        """Mount a blob within one registry, or else stream it through this machine."""
        if source.registry == target.registry:
            query = urlencode({"mount": digest, "from": source.path})
            url = f"{target.path}/blobs/uploads/?{query}"
            scopes = _push_scopes(target) + _pull_scopes(source)
            if self._session(target).request("POST", url, scopes).status_code == 201:
                return
        url = f"{source.path}/blobs/{digest}"
        session = self._session(source)
        self._upload(target, digest, lambda: session.stream(url, _pull_scopes(source), size))

    def _upload(self, repository: Reference, digest: str, body: Body) -> None:
        session = self._session(repository)
        scopes = _push_scopes(repository)
        headers = {"Content-Type": "application/octet-stream"}
        for attempt in range(1, _UPLOAD_ATTEMPTS + 1):
            # A registry forgets an upload whose connection broke. Start again, while attempts last.
            accept = _UPLOAD_FORGOTTEN if attempt < _UPLOAD_ATTEMPTS else ()
            blob = f"{repository.path}/blobs/{digest}"
            if session.request("HEAD", blob, scopes, accept=[404]).ok:
                return
            started = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
            with _parsing_response(repository):
                place = _location(started)
            url = f"{place}{'&' if '?' in place else '?'}{urlencode({'digest': digest})}"
            if session.request("PUT", url, scopes, accept=accept, headers=headers, data=body).ok:
                return

    def _read(
        self, method: str, repository: Reference, what: str, accept: Sequence[int] = ()
    ) -> Response:
        url = f"{repository.path}/{what}"
        session = self._session(repository)
        return session.request(
            method, url, _pull_scopes(repository), accept=accept, headers=_ACCEPT
        )

    def _session(self, reference: Reference) -> Session:
        if reference.registry not in self._sessions:
            session = Session(reference.registry, self._emit, self._is_insecure)
            self._sessions[reference.registry] = session
        return self._sessions[reference.registry]


@contextmanager
def _parsing_response(reference: Reference) -> Iterator[None]:
    """Turn a failure to parse the registry's response into a RegistryError."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"invalid response from registry {reference.registry} for {reference}"
        raise RegistryError(message, remedy="Is a proxy or a login page in the way?") from error


def _digest_as_tag(image: Reference) -> str:
    return image.target.replace(":", "-")


def _location(response: Response) -> str:
    return urljoin(response.url, response.headers["Location"])


def _stated_digest(response: Response) -> str | None:
    """Return the sha256 in the response's headers. It may be absent, or of another algorithm."""
    stated = response.headers.get("Docker-Content-Digest", "")
    return stated if stated.startswith("sha256:") else None


def _digest_for_platform(index: Any, platform: str, reference: Reference) -> str:
    for child in index["manifests"]:
        stated = child.get("platform")
        if stated and f"{stated['os']}/{stated['architecture']}" == platform:
            return str(child["digest"])
    raise RegistryError(f"{reference} has no image for {platform}")


def _pull_scopes(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull",)


def _push_scopes(reference: Reference) -> Scopes:
    return (f"repository:{reference.path}:pull,push",)


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
