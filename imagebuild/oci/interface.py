"""What the rest of imagebuild may ask of a registry and of a signer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from imagebuild.events import Output
from imagebuild.oci.reference import Reference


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


class Registry(Protocol):
    """Any OCI registry. Its methods raise RegistryError."""

    def digest(self, reference: Reference) -> str | None:
        """Return the image's digest, or None if the registry says that there is no such image."""

    def require_push_access(self, repository: Reference) -> None:
        """Raise RegistryError unless the current credentials may push to the repository."""

    def inspect(self, reference: Reference, platform: str) -> RemoteImage | None:
        """Describe the image for `platform`, or return None if there is no such image."""

    def has_blob(self, blob: Reference) -> bool:
        """Tell whether the repository can serve the blob that the reference names by digest."""

    def is_public(self, reference: Reference) -> bool:
        """Tell whether an existing image can be read with no credentials."""

    def tags(self, repository: Reference, prefix: str = "") -> Sequence[str]:
        """List the tags that start with `prefix`. A repository that does not exist has none."""

    def copy(self, image: Reference, target: Reference) -> None:
        """Copy `image` to `target`, which may be in any repository. The digest stays the same."""

    def copy_signatures(self, image: Reference, target: Reference) -> None:
        """Copy the signatures and attestations of `image` that its copy `target` lacks.

        Both references must name a digest.
        """

    def read_document(self, reference: Reference) -> bytes | None:
        """Return the content that `write_document` stored, or None if there is none."""

    def write_document(self, reference: Reference, media_type: str, content: bytes) -> None:
        """Store `content` as an OCI artifact with one layer."""

    def write_note(self, reference: Reference, note: str) -> None:
        """Store a short text under a tag, as an OCI artifact that is read in one request."""

    def read_note(self, reference: Reference) -> str | None:
        """Return the text that `write_note` stored, or None if there is none."""

    def attach_note(self, image: Reference, note: str, tag: str) -> None:
        """Store a note as a referrer of the image or, without the referrers API, under `tag`."""

    def attached_notes(self, image: Reference) -> Sequence[str]:
        """Return the notes that are referrers of the image."""


class Signer(Protocol):
    def sign(
        self, image: Reference, sbom: bytes | None, output: Output, provenance: bytes | None = None
    ) -> None:
        """Sign a digest and attest its SBOM and its provenance, unless this key already has."""
