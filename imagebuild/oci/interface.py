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
    """The digest of its configuration, which most engines take for its id."""
    labels: Mapping[str, str]
    size: int
    """Of its layers, compressed."""


class Registry(Protocol):
    """Any OCI registry. Its methods raise RegistryError."""

    def digest(self, reference: Reference) -> str | None:
        """None only if the registry says that it has no such image."""

    def require_push_access(self, repository: Reference) -> None: ...

    def inspect(self, reference: Reference, platform: str) -> RemoteImage | None: ...

    def tags(self, repository: Reference) -> Sequence[str]: ...

    def copy(self, image: Reference, target: Reference) -> None:
        """Makes `target` name `image`, in any repository, with the same digest."""

    def copy_signatures(self, image: Reference, target: Reference) -> None:
        """Gives `target`, a copy of `image` by digest, the signatures and attestations it lacks."""

    def read_document(self, reference: Reference) -> bytes | None: ...

    def write_document(self, reference: Reference, media_type: str, content: bytes) -> None: ...


class Signer(Protocol):
    def sign(self, image: Reference, sbom: bytes | None, output: Output) -> None:
        """Signs a digest and attests its SBOM, unless this key has. Raises RegistryError."""
