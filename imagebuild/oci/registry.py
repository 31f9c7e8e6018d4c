"""Images in OCI registries: read, tagged and copied without an engine."""

import json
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
from imagebuild.oci.session import Body, Session

_OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_OCI_INDEX = "application/vnd.oci.image.index.v1+json"
# If a format is left out, a registry converts the manifest, which changes its digest, or says 404.
_ACCEPT = {
    "Accept": f"{_OCI_MANIFEST}, {_OCI_INDEX},"
    " application/vnd.docker.distribution.manifest.v2+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json"
}
_NOTE_TYPE = "application/vnd.imagebuild.record.v2+json"
_NOTE = "imagebuild.record"
# Quay before 3.12 takes only the media types of an image, and parses the configuration.
_ARTIFACT_CONFIG = (
    "application/vnd.oci.image.config.v1+json",
    b'{"architecture":"unknown","os":"unknown",'
    b'"rootfs":{"type":"layers","diff_ids":[]},"history":[{}]}',
)
_EMPTY_LAYER = ("application/vnd.oci.image.layer.v1.tar", bytes(1024))
_UPLOAD_ATTEMPTS = 3
_UPLOAD_FORGOTTEN = (400, 404, 416)


@dataclass(frozen=True)
class RemoteImage:
    digest: str
    id: str
    """The digest of the image's configuration, which most engines use as its id."""
    labels: Mapping[str, str]
    size: int
    """The total size of the compressed layers, in bytes."""
    layers: tuple[str, ...] = ()
    """The digest of each compressed layer."""


@dataclass(frozen=True)
class _Manifest:
    """A manifest's exact bytes. Serialising it again would change its digest."""

    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return digest_of(self.content)

    @property
    def parsed(self) -> Any:
        return json.loads(self.content)

    @property
    def descriptor(self) -> dict[str, object]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.content)}


class Registry:
    """Any OCI registry. Its methods raise RegistryError."""

    def __init__(self, emit: Emit, is_insecure: Callable[[str], bool]) -> None:
        self._emit = emit
        self._is_insecure = is_insecure
        self._sessions: dict[str, Session] = {}
        self._has_referrers: dict[str, bool] = {}
        self._subjects: dict[Reference, _Manifest] = {}
        self._uploaded: set[Reference] = set()

    def digest(self, reference: Reference) -> str | None:
        """Return the image's digest, or None if the registry says that there is no such image."""
        # Docker Hub counts a GET against its rate limit, but not a HEAD.
        response = self._read("HEAD", reference, f"manifests/{reference.target}", accept=[404])
        if response.status_code == 404:
            return None
        return _stated_digest(response) or self._require_manifest(reference).digest

    def inspect(self, reference: Reference, platform: str) -> RemoteImage | None:
        """Describe the image for `platform`, or return None if there is no such image."""
        if (top := self._manifest(reference)) is None:
            return None
        with parsing(reference):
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
                tuple(layer["digest"] for layer in image["layers"]),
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
        return listing.tags(self._session(repository), repository, prefix)

    def require_push_access(self, repository: Reference) -> None:
        """Start an upload and cancel it. A token proves nothing: one is given even to readers."""
        session = self._session(repository)
        scopes = push_scopes(repository)
        started = session.request("POST", f"{repository.path}/blobs/uploads/", scopes)
        with suppress(RegistryError, KeyError):  # An upload that stays open expires.
            session.request("DELETE", _location(started), scopes, accept=range(400, 600))

    def copy(self, image: Reference, target: Reference) -> None:
        """Copy `image` to `target`, which may be in any repository. The digest stays the same."""
        manifest = self._require_manifest(image)
        if image.repository != target.repository:
            with parsing(image):
                parsed = manifest.parsed
                for child in parsed.get("manifests", ()):
                    self.copy(image.at(child["digest"]), target.at(child["digest"]))
                if "config" in parsed:
                    for blob in (parsed["config"], *parsed["layers"]):
                        self._copy_blob(blob["digest"], blob["size"], image, target)
        self._put(manifest, target)

    def copy_signatures(self, image: Reference, target: Reference) -> None:
        """Copy the signatures and attestations of `image` that its copy `target` lacks.

        Both references must name a digest.
        """
        tag = _digest_as_tag(image)
        for cosign2_tag in (f"{tag}.sig", f"{tag}.att"):
            original, copy = image.tagged(cosign2_tag), target.tagged(cosign2_tag)
            if self.digest(original) and not self.digest(copy):
                self.copy(original, copy)
        listed, _ = self._referrers(image)
        wanted = {digest: each for digest, each in listed.items() if not self._note_of(each, image)}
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
        """Return the content that `write_document` stored, or None if there is none."""
        manifest = self._manifest(reference)
        if manifest is None:
            return None
        with parsing(reference):
            return self._blob(reference, manifest.parsed["layers"][0]["digest"])

    def write_document(self, reference: Reference, media_type: str, content: bytes) -> None:
        """Store `content` as an OCI artifact with one layer."""
        manifest = self._artifact(reference, media_type, (media_type, content))
        self._put(_Manifest(json.dumps(manifest).encode(), _OCI_MANIFEST), reference)

    def attached_notes(self, image: Reference) -> Sequence[str]:
        """Return the notes that are referrers of the image."""
        descriptors = listing.referrers(self._session(image), image)
        self._has_referrers[image.registry] = descriptors is not None
        return [note for each in descriptors or () if (note := self._note_of(each, image))]

    def read_note(self, reference: Reference) -> str | None:
        """Return the text that `write_note` stored, or None if there is none."""
        manifest = self._manifest(reference)
        if manifest is None:
            return None
        with parsing(reference):
            return _note_in(manifest.parsed)

    def attach_note(self, image: Reference, note: str, tag: str) -> None:
        """Store a note as a referrer of the image or, without the referrers API, under `tag`."""
        if image.registry not in self._has_referrers:
            self.attached_notes(image)
        if self._has_referrers[image.registry]:
            subject = self._subjects.get(image) or self._require_manifest(image)
            self._subjects[image] = subject
            manifest = self._note(image, note, subject=subject.descriptor)
            headers = self._put(manifest, image.at(manifest.digest))
            if "OCI-Subject" in headers or manifest.digest in self._referrers(image)[0]:
                return
        self.write_note(image.tagged(tag), note)

    def write_note(self, reference: Reference, note: str) -> None:
        """Store a short text under a tag, as an OCI artifact that is read in one request."""
        self._put(self._note(reference, note), reference)

    def _note_of(self, referrer: Any, image: Reference) -> str | None:
        """Return the note of a referrer, or None if it is something else, such as a signature."""
        with parsing(image):
            # Some registries list no annotations, and give the configuration's type as the type.
            may_be_ours = referrer.get("artifactType") in (_NOTE_TYPE, _ARTIFACT_CONFIG[0])
            if may_be_ours and not _note_in(referrer):
                return self.read_note(image.at(referrer["digest"]))
            return _note_in(referrer)

    def _note(self, repository: Reference, note: str, **more: object) -> _Manifest:
        """Return a manifest that holds the note itself, so that one request reads or writes it."""
        manifest = self._artifact(repository, _NOTE_TYPE, _EMPTY_LAYER)
        manifest |= {**more, "annotations": {_NOTE: note}}
        return _Manifest(json.dumps(manifest).encode(), _OCI_MANIFEST)

    def _artifact(
        self, repository: Reference, artifact_type: str, layer: tuple[str, bytes]
    ) -> dict[str, object]:
        """Upload an artifact's blobs, and return its manifest."""

        def uploaded(media_type: str, blob: bytes) -> dict[str, object]:
            digest = digest_of(blob)
            if repository.at(digest) not in self._uploaded:
                self._upload(repository, digest, blob)
                self._uploaded.add(repository.at(digest))
            return {"mediaType": media_type, "digest": digest, "size": len(blob)}

        return {
            "schemaVersion": 2,
            "mediaType": _OCI_MANIFEST,
            "artifactType": artifact_type,
            "config": uploaded(*_ARTIFACT_CONFIG),
            "layers": [uploaded(*layer)],
        }

    def _referrers(self, image: Reference) -> tuple[dict[str, Any], bool]:
        """Return the image's referrers by digest, and whether the registry has the referrers API.

        Without that API, the list is kept in an index under a tag.
        """
        listed = listing.referrers(self._session(image), image)
        has_api = listed is not None
        with parsing(image):
            if not has_api and (tagged := self._manifest(image.tagged(_digest_as_tag(image)))):
                listed = tagged.parsed.get("manifests")
            return {each["digest"]: each for each in listed or ()}, has_api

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

    def _put(self, manifest: _Manifest, target: Reference) -> Mapping[str, str]:
        """Store a manifest, and return the headers of the response."""
        url = f"{target.path}/manifests/{target.target}"
        headers = {"Content-Type": manifest.media_type}
        try:
            response = self._session(target).request(
                "PUT", url, push_scopes(target), headers=headers, data=manifest.content
            )
        except ImmutableTag:
            if self.digest(target) == manifest.digest:  # An attempt whose reply was lost stored it.
                return {}
            raise
        if (_stated_digest(response) or self.digest(target)) != manifest.digest:
            raise RegistryError(f"{target.registry} did not store {target} as {manifest.digest}")
        return response.headers

    def _blob(self, repository: Reference, digest: str) -> bytes:
        content = self._read("GET", repository, f"blobs/{digest}").content
        if digest_of(content) != digest:
            raise RegistryError(
                f"{repository.registry} sent the wrong content for the blob {digest}"
            )
        return content

    def _copy_blob(self, digest: str, size: int, source: Reference, target: Reference) -> None:
        """Mount a blob within one registry, or else stream it through this machine."""
        if source.registry == target.registry:
            query = urlencode({"mount": digest, "from": source.path})
            url = f"{target.path}/blobs/uploads/?{query}"
            scopes = push_scopes(target) + pull_scopes(source)
            if self._session(target).request("POST", url, scopes).status_code == 201:
                return
        url = f"{source.path}/blobs/{digest}"
        session = self._session(source)
        self._upload(target, digest, lambda: session.stream(url, pull_scopes(source), size))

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


def _note_in(manifest_or_descriptor: Any) -> str | None:
    note = (manifest_or_descriptor.get("annotations") or {}).get(_NOTE)
    return str(note) if note else None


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
