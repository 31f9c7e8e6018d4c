"""Reading the verdict and the releases that imagebuild 0.1 stored, as records."""

import json
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from pydantic import ValidationError

from imagebuild.release import verdicts
from imagebuild.release.ledger import FORMAT_1
from imagebuild.release.records import Checked, CheckEntry, Record, Released, Releases
from imagebuild.results.tier import TIERS

_FORMAT = 1


def of_verdict(content: bytes | None, digest: str) -> Record | None:
    """Return the verdict as the record of the image's upload, or None if it cannot be read."""
    verdicts.require_readable(content, digest, _FORMAT)
    try:
        document = json.loads(content or b"")
        if document["digest"] != digest:
            return None
        entries = [_entry(key, value) for key, value in document["checks"].items()]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return Record(
        kind="upload",
        run=f"{FORMAT_1}-{sha256(content or b'').hexdigest()[:8]}",
        digest=digest,
        at=max((at for _, at in entries), default=""),
        checks=tuple(entry for entry, _ in entries),
    )


def of_releases(content: bytes | None, digest: str, upload: Record | None) -> Iterator[Record]:
    """Yield each release. It did not list its checks, so it gets all those of the verdict."""
    for number, release in enumerate(_releases(content, digest)):
        yield Record(
            kind="release",
            run=f"{FORMAT_1}-{digest[-8:]}-{number:06}",
            digest=digest,
            at=release.at,
            checks=upload.checks if upload else (),
            tags=dict.fromkeys(tag.rpartition(":")[2] for tag in release.tags),
            allowed_skips=release.allowed_skips,
        )


def _releases(content: bytes | None, digest: str) -> tuple[Released, ...]:
    """Return the listed releases. A missing or damaged list, or another image's, has none."""
    verdicts.require_readable(content, digest, _FORMAT)
    try:
        stored = Releases.model_validate_json(content or b"{}")
    except ValidationError:
        return ()
    return stored.releases if stored.digest == digest else ()


def _entry(check_hash: str, stored: Any) -> tuple[CheckEntry, str]:
    """Return one result and its time. A damaged one may have been a failure."""
    try:
        checked = Checked.model_validate(stored)
    except ValidationError:
        known = stored if isinstance(stored, dict) else {}
        entry = CheckEntry(
            hash=check_hash,
            name=str(known.get("name") or check_hash[:12]),
            component=str(known["component"]) if known.get("component") else None,
            tier=known["tier"] if known.get("tier") in TIERS else "cpu",
            result="unknown",
            detail="its stored result is damaged, and may have been a failure",
        )
        return entry, ""
    return verdicts.as_entry(check_hash, checked), checked.at
