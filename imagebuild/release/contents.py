"""What a released image holds. Its record sums that up, so that one request answers for it."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from imagebuild.errors import RegistryError
from imagebuild.oci.refusals import Refusal
from imagebuild.recipe.tags import ImageInfo
from imagebuild.release import bandwidth, own_tags, packing, published, sbom
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Contents, Record

_KINDS = ("deb", "rpm", "pypi")
_OF_THE_SYSTEM = re.compile(r"^(deb|rpm)\t", re.MULTILINE)
_WITH_SOURCE = re.compile(r"[^\t]\n")
_LONGEST_LIST = 64 << 10
"""About 4,000 packages, when packed. More are read from the SBOM."""


class Package(NamedTuple):
    kind: str
    name: str
    version: str
    source: str
    """The source package, or "" if the SBOM names none."""
    source_version: str


def summed_up(image: Attachments, records: Sequence[Record]) -> Contents:
    """Return what a release's record says of the image. What cannot be read is left out."""
    found = Contents()
    with suppress(RegistryError):  # A damaged SBOM must not stop a rollback.
        found = Contents(measured=bandwidth.standing(records))
        found = completed(found, image, with_packages=True)
    is_too_long = len(found.packages or "") > _LONGEST_LIST
    return found.model_copy(update={"packages": None}) if is_too_long else found


def completed(known: Contents, image: Attachments, *, with_packages: bool) -> Contents:
    """Read what is not known from the image's labels and its SBOM, as far as they exist."""
    more = {}
    if known.manifest is None:
        with _unless_unreadable():
            remote = image.registry.inspect(image.image, published.PLATFORM)
            if info := remote and ImageInfo.of_labels(remote.labels):
                more["manifest"] = packing.pack(json.dumps(info.manifest, separators=(",", ":")))
    if with_packages and known.packages is None:
        with _unless_unreadable():
            rows = sorted(_packages_in(json.loads(image.read_document(own_tags.SBOM) or b"")))
            more["packages"] = packing.pack("".join("\t".join(row) + "\n" for row in rows))
    return known.model_copy(update=more)


def manifest(contents: Contents) -> dict[str, Any] | None:
    """Return the image's manifest, or None if it is not known."""
    with suppress(ValueError):
        return dict(json.loads(packing.unpack(contents.manifest or "")))
    return None


def packages(contents: Contents, containing: str = "") -> list[Package] | None:
    """Return the packages whose row has this text in any case, or None if they are not known."""
    with suppress(ValueError, TypeError):
        rows = packing.unpack(contents.packages or "").splitlines()
        return [Package(*row.split("\t")) for row in rows if containing in row.lower()]
    return None


def lacks_sources(contents: Contents) -> bool:
    """Tell whether the SBOM was made before imagebuild named source packages."""
    with suppress(ValueError):
        rows = packing.unpack(contents.packages or "")
        return bool(_OF_THE_SYSTEM.search(rows)) and not _WITH_SOURCE.search(rows)
    return False


@contextmanager
def _unless_unreadable() -> Iterator[None]:
    """Pass over what is damaged, gone, or held back by a policy, as Harbor does after a scan."""
    try:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            yield
    except Refusal as refusal:
        if refusal.status not in (403, 404, 412):
            raise


def _packages_in(document: Any) -> Iterator[Package]:
    for entry in document["components"]:
        kind = entry.get("purl", "").removeprefix("pkg:").partition("/")[0]
        if kind in _KINDS:
            source = sbom.source_of(entry) or ("", "")
            yield Package(kind, entry["name"], entry.get("version", ""), *source)
