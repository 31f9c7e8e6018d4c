"""Images in OCI registries, and their manifests and blobs: handled without an engine."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urljoin

from requests import Response

from imagebuild.errors import RegistryError
from imagebuild.events import Emit
from imagebuild.oci import listing
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.responses import digest_of, parsing, pull_scopes, push_scopes
from imagebuild.oci.session import Body, Session, Stream

OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
# If a format is left out, a registry converts the manifest, which changes its digest, or says 404.
_ACCEPT = {
    "Accept": f"{OCI_MANIFEST}, {OCI_INDEX},"
    " application/vnd.docker.distribution.manifest.v2+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json"
}
_SECONDS_TO_KEEP_A_LIST = 30
_UPLOAD_ATTEMPTS = 3
_UPLOAD_FORGOTTEN = (400, 404, 416)


@dataclass(frozen=True)
class RemoteImage:
    digest: str
    id: str
    """The digest of the image's configuration, which most engines use as its id."""
    labels: Mapping[str, str]
    sized_layers: tuple[tuple[str, int], ...] = ()
    """The digest and the size of each compressed layer. An image may have one layer twice."""

    @property
    def layers(self) -> tuple[str, ...]:
        return tuple(digest for digest, _ in self.sized_layers)

    @property
    def size(self) -> int:
        return sum(size for _, size in self.sized_layers)


@dataclass(frozen=True)
class Manifest:
    """A manifest's exact bytes. Serialising it again would change its digest."""

    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return digest_of(self.content)

    @property
    def parsed(self) -> Any:
        return json.loads(self.content)


class Registry:
    """Any OCI registry. Its methods raise RegistryError."""

    def __init__(self, emit: Emit, is_insecure: Callable[[str], bool]) -> None:
        self._emit = emit
        self._is_insecure = is_insecure
        self._sessions: dict[str, Session] = {}
        self._tag_lists: dict[str, listing.TagList] = {}
        self._uploaded: set[Reference] = set()

    def digest(self, reference: Reference) -> str | None:
        """Return the image's digest, or None if the registry says that there is no such image."""
        # Docker Hub counts a GET against its rate limit, but not a HEAD.
        response = self._read("HEAD", reference, f"manifests/{reference.target}", accept=[404])
        if response.status_code == 404:
            return None
        return _stated_digest(response) or self.require_manifest(reference).digest

    def inspect(self, reference: Reference, platform: str) -> RemoteImage | None:
        """Describe the image for `platform`, or return None if there is no such image."""
        if (top := self.manifest(reference)) is None:
            return None
        with parsing(reference):
            image = top.parsed
            if "manifests" in image:
                child = reference.at(_digest_for_platform(image, platform, reference))
                image = self.require_manifest(child).parsed
            config = json.loads(self.blob(reference.at(image["config"]["digest"])))
            labels = (config.get("config") or {}).get("Labels") or {}
            return RemoteImage(
                top.digest,
                image["config"]["digest"],
                labels,
                tuple((layer["digest"], layer["size"]) for layer in image["layers"]),
            )

    def has_blob(self, blob: Reference) -> bool:
        """Tell whether the repository can serve the blob that the reference names by digest."""
        return self._read("HEAD", blob, f"blobs/{blob.target}", accept=[404]).ok

    def is_public(self, reference: Reference) -> bool:
        """Tell whether an existing image can be read with no credentials."""
        stranger = Session(reference.registry, self._emit, self._is_insecure, is_anonymous=True)
        return stranger.may_read(
            f"{reference.path}/manifests/{reference.target}", pull_scopes(reference), _ACCEPT
        )

    def tags(self, repository: Reference, prefix: str = "") -> Sequence[str]:
        """List the tags that start with `prefix`. A repository that does not exist has none."""
        return listing.TagList(self._session(repository), repository).starting_with(prefix)

    def tag_list(self, repository: Reference) -> listing.TagList:
        """Return a list of the tags that callers share, for those that can bear a stale one."""
        kept = self._tag_lists.get(repository.repository)
        if kept is None or time.monotonic() - kept.made_at > _SECONDS_TO_KEEP_A_LIST:
            kept = listing.TagList(self._session(repository), repository)
            self._tag_lists[repository.repository] = kept
        return kept

    def require_push_access(self, repository: Reference) -> None:
        """Start an upload and cancel it. A token proves nothing: one is given even to readers."""
        session = self._session(repository)
        scopes = push_scopes(repository)
        started = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
        with suppress(RegistryError, KeyError):  # An upload that stays open expires.
            session.request("DELETE", _location(started), scopes, accept=range(400, 600))

    def copy(self, image: Reference, target: Reference, holder: "Registry | None" = None) -> None:
        """Copy `image` to `target`, which may be in any repository. The digest stays the same.

        `holder` has the image, if this object does not, as when one of the two is an archive.
        """
        holder = holder or self
        manifest = holder.require_manifest(image)
        if holder is not self or image.repository != target.repository:
            with parsing(image):
                parsed = manifest.parsed
                for child in parsed.get("manifests", ()):
                    self.copy(image.at(child["digest"]), target.at(child["digest"]), holder)
                if "config" in parsed:
                    for blob in (parsed["config"], *parsed["layers"]):
                        self._copy_blob(image.at(blob["digest"]), blob["size"], target, holder)
        self.put_manifest(manifest, target)

    def manifest(self, reference: Reference) -> Manifest | None:
        """Return the manifest as it is stored, or None if there is none."""
        response = self._read("GET", reference, f"manifests/{reference.target}", accept=[404])
        if response.status_code == 404:
            return None
        manifest = Manifest(response.content, response.headers.get("Content-Type", ""))
        if reference.digest not in (None, manifest.digest):
            raise RegistryError(f"{reference.registry} sent the wrong manifest for {reference}")
        return manifest

    def require_manifest(self, reference: Reference) -> Manifest:
        if manifest := self.manifest(reference):
            return manifest
        raise RegistryError(f"the registry has no {reference}")

    def put_manifest(self, manifest: Manifest, target: Reference) -> None:
        """Store a manifest under a tag, or under its own digest. Its blobs must be there."""
        url = f"{target.path}/manifests/{target.target}"
        headers = {"Content-Type": manifest.media_type}
        try:
            response = self._session(target).request(
                "PUT", url, push_scopes(target), headers=headers, data=manifest.content
            )
        except ImmutableTag:
            if self.digest(target) == manifest.digest:  # An attempt whose reply was lost stored it.
                return
            raise
        if (_stated_digest(response) or self.digest(target)) != manifest.digest:
            raise RegistryError(f"{target.registry} did not store {target} as {manifest.digest}")

    def referrers(self, image: Reference) -> Sequence[Any] | None:
        """Return the descriptors of the image's referrers, or None if there is no such API."""
        return listing.referrers(self._session(image), image)

    def delete(self, reference: Reference) -> bool:
        """Delete a tag, or by digest a manifest with all its tags. Tell whether it was there."""
        url = f"{reference.path}/manifests/{reference.target}"
        scopes = (f"repository:{reference.path}:delete,pull,push",)
        self._tag_lists.pop(reference.repository, None)
        return self._session(reference).request("DELETE", url, scopes, accept=[404]).ok

    def blob(self, blob: Reference) -> bytes:
        """Return the content of a small blob, which the reference names by digest."""
        content = self._read("GET", blob, f"blobs/{blob.target}").content
        if digest_of(content) != blob.target:
            raise RegistryError(
                f"{blob.registry} sent the wrong content for the blob {blob.target}"
            )
        return content

    def stream_blob(self, blob: Reference, size: int) -> Stream:
        """Return a blob of any size piece by piece. The caller must check its digest."""
        url = f"{blob.path}/blobs/{blob.target}"
        return self._session(blob).stream(url, pull_scopes(blob), size)

    def upload_blob(self, blob: Reference, body: Body) -> None:
        """Store the blob that the reference names by digest, unless the repository has it."""
        if blob not in self._uploaded:
            self._upload(blob, blob.target, body)
            self._uploaded.add(blob)

    def _copy_blob(
        self, source: Reference, size: int, target: Reference, holder: "Registry"
    ) -> None:
        """Mount a blob within one registry, or else stream it through this machine."""
        if holder is self and source.registry == target.registry:
            query = urlencode({"mount": source.target, "from": source.path})
            url = f"{target.path}/blobs/uploads/?{query}"
            scopes = push_scopes(target) + pull_scopes(source)
            if self._session(target).request("POST", url, scopes).status_code == 201:
                return
        self.upload_blob(target.at(source.target), lambda: holder.stream_blob(source, size))

    def _upload(self, repository: Reference, digest: str, body: Body) -> None:
        session = self._session(repository)
        scopes = push_scopes(repository)
        headers = {"Content-Type": "application/octet-stream"}
        for attempt in range(1, _UPLOAD_ATTEMPTS + 1):
            # A registry forgets an upload whose connection broke. Start again, while attempts last.
            accept = _UPLOAD_FORGOTTEN if attempt < _UPLOAD_ATTEMPTS else ()
            blob = f"{repository.path}/blobs/{digest}"
            if session.request("HEAD", blob, scopes, accept=[404]).ok:
                return
            started = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
            with parsing(repository):
                place = _location(started)
            url = f"{place}{'&' if '?' in place else '?'}{urlencode({'digest': digest})}"
            if session.request("PUT", url, scopes, accept=accept, headers=headers, data=body).ok:
                return

    def _read(
        self, method: str, repository: Reference, what: str, accept: Sequence[int] = ()
    ) -> Response:
        url = f"{repository.path}/{what}"
        session = self._session(repository)
        return session.request(method, url, pull_scopes(repository), accept=accept, headers=_ACCEPT)

    def _session(self, reference: Reference) -> Session:
        if reference.registry not in self._sessions:
            session = Session(reference.registry, self._emit, self._is_insecure)
            self._sessions[reference.registry] = session
        return self._sessions[reference.registry]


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
