"""Reading and writing the documents beside an image in a registry: verdict, releases and SBOM."""

from dataclasses import dataclass
from datetime import UTC, datetime

from imagebuild.oci.interface import Registry
from imagebuild.oci.reference import Reference
from imagebuild.release import own_tags, sbom, verdicts
from imagebuild.release.records import Released, Releases, Verdict

VERDICT_MEDIA_TYPE = "application/vnd.imagebuild.verdict.v1+json"
RELEASES_MEDIA_TYPE = "application/vnd.imagebuild.releases.v1+json"


@dataclass(frozen=True)
class Attachments:
    """The documents about one image. Nothing is cached: each call asks the registry."""

    registry: Registry
    image: Reference
    """The image, by digest."""

    def read_verdict(self) -> Verdict:
        return verdicts.parse(Verdict, self._read(own_tags.VERDICT), self.image.target)

    def write_verdict(self, verdict: Verdict) -> None:
        self._write(own_tags.VERDICT, VERDICT_MEDIA_TYPE, verdicts.render(verdict))

    def add_release(self, release: Released) -> None:
        earlier = verdicts.parse(Releases, self._read(own_tags.RELEASES), self.image.target)
        releases = earlier.model_copy(update={"releases": (*earlier.releases, release)})
        self._write(own_tags.RELEASES, RELEASES_MEDIA_TYPE, verdicts.render(releases))

    def has_sbom(self) -> bool:
        return self.registry.digest(own_tags.beside(self.image, own_tags.SBOM)) is not None

    def read_sbom(self) -> bytes | None:
        return self._read(own_tags.SBOM)

    def write_sbom(self, content: bytes) -> None:
        self._write(own_tags.SBOM, sbom.MEDIA_TYPE, content)

    def _read(self, kind: str) -> bytes | None:
        return self.registry.read_document(own_tags.beside(self.image, kind))

    def _write(self, kind: str, media_type: str, content: bytes) -> None:
        self.registry.write_document(own_tags.beside(self.image, kind), media_type, content)


def timestamp() -> str:
    """Return the current time in the form that the documents store."""
    return datetime.now(UTC).isoformat(timespec="seconds")
