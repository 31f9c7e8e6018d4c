"""Reading and adding what a registry keeps beside an image: its records, SBOM and provenance."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from pydantic import ValidationError

from imagebuild.host.parallel import for_each
from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.registry import Registry
from imagebuild.release import format1, ledger, own_tags, provenance, sbom, verdicts
from imagebuild.release.records import FORMAT, Record
from imagebuild.release.series import Series, label_of

_MEDIA_TYPES = {own_tags.SBOM: sbom.MEDIA_TYPE, own_tags.PROVENANCE: provenance.MEDIA_TYPE}


@dataclass(frozen=True)
class Attachments:
    """The documents about one image. Each call sees all that was stored before it."""

    registry: Registry
    image: Reference
    """The image, by digest."""

    def read_records(self) -> tuple[Record, ...]:
        """Return the image's records, of every format. A run that has ended is only its end."""
        referrers = notes.attached(self.registry, self.image).values()
        records = [parse(text) or self._damaged(text) for text in referrers]
        prefix = own_tags.record_prefix(self.image)
        for name, text in self._read_tags().items():
            records.append(parse(text) or self._damaged(prefix + name))
        own = [each for each in records if each.digest == self.image.target]

        upload = format1.of_verdict(self.read_document(own_tags.VERDICT), self.image.target)
        if upload:
            releases = self.read_document(own_tags.RELEASES)
            own += [upload, *format1.of_releases(releases, self.image.target, upload)]
        return tuple(own)

    def add_record(self, record: Record) -> None:
        series = self._series()
        part = record.checks[0].hash[:12] if record.kind == "result" else record.kind
        if record.kind == "end" and series.has_listed(f"{record.run}-start"):
            series.add_unnumbered(f"{record.run}-end", record.render())
        else:
            series.add(f"{record.run}-{part}", record.render(), earlier=self._readable_tags)

    def has_document(self, kind: str) -> bool:
        return self.registry.digest(own_tags.beside(self.image, kind)) is not None

    def read_document(self, kind: str) -> bytes | None:
        return notes.read_document(self.registry, own_tags.beside(self.image, kind))

    def add_document(self, kind: str, content: bytes) -> None:
        """Store the image's SBOM or provenance, unless it has one."""
        if not self.has_document(kind):
            with suppress(ImmutableTag):  # Another run was quicker.
                tag = own_tags.beside(self.image, kind)
                notes.write_document(self.registry, tag, _MEDIA_TYPES[kind], content)

    def _series(self) -> Series:
        return Series(self.registry, self.image, own_tags.record_prefix(self.image))

    def _read_tags(self) -> dict[str, str]:
        """Return the text of each record by name."""
        series = self._series()
        runs: dict[str, list[str]] = {}
        for name in series.names(with_enclosed=True):
            runs.setdefault(label_of(name).rpartition("-")[0], []).append(name)

        def read_run(run: str) -> dict[str, str]:
            # The last record of a run repeats all its results, so that is enough.
            names = runs[run]
            last = [name for name in names if name.endswith(("-end", "-upload"))]
            if not last and any(name.endswith("-start") for name in names):
                last = [f"{run}-end"]  # The list may not show it yet.
            if last and (text := series.read(last[0])) and parse(text):
                return {last[0]: text}
            return {name: series.read(name) or "" for name in names}

        return {name: text for run in for_each(read_run, runs) for name, text in run.items()}

    def _readable_tags(self) -> dict[str, str]:
        return {name: text for name, text in self._read_tags().items() if parse(text)}

    def _damaged(self, what: str) -> Record:
        """Return a record that makes one that cannot be read count as missing."""
        name = sha256(what.encode()).hexdigest()[:12]
        return Record(
            kind="end", run=ledger.DAMAGED, digest=self.image.target, at="", after=(name,)
        )


def parse(note: str | None) -> Record | None:
    """Return the record in a note, or None if it is damaged."""
    verdicts.require_readable(note, "an image", FORMAT)
    try:
        return Record.model_validate_json(note or "")
    except ValidationError:
        return None
