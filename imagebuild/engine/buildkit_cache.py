"""Finding and removing the records that our builds have left in BuildKit's cache.

A record has no owner, only a description and the time of its making. A vertex makes one record,
so the records that fit our vertexes are ours, unless there are more of them than of those vertexes.
Then another build made one at the same moment, and all of them stay.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from imagebuild.engine import buildkit_notes
from imagebuild.engine.buildkit_notes import Span
from imagebuild.engine.connection import Client
from imagebuild.oci.layers import EPOCH
from imagebuild.oci.names import LOG_FOLDER, TEMPORARY_REPOSITORY
from imagebuild.results.machine import StoredItem

_IDS_IN_A_REQUEST = 100
_START_UP = 60
"""Seconds within which a vertex makes its record, if the notes do not say when it ended."""

_CONTEXT = "[internal] load remote build context"
_RUNS = re.compile(r"\[.*?\] RUN ")
_WRITES_FILES = re.compile(r"copy /context /|\[.*?\] (ADD|COPY|WORKDIR) ")
_ONLY_OURS = re.compile(
    rf"mount / from exec .*SOURCE_DATE_EPOCH={EPOCH} .* /imagebuild/|cached mount {LOG_FOLDER} "
    rf"|pulled from {TEMPORARY_REPOSITORY}:"
)
_OF_A_LAYER = ("from local", "")
"""Such a record only keeps an image's layer. BuildKit leaves it while any other builds on it."""


@dataclass(frozen=True)
class CacheRecord:
    id: str
    description: str
    created: float
    size: int = 0


def kept(client: Client, root: Path, before: float) -> list[StoredItem]:
    """List the builds that ended before this time, each named by its file of notes."""
    if not root.exists():
        return []
    folder = buildkit_notes.folder_of(client, root)
    times = {path: path.stat().st_mtime for path in folder.glob("*")}
    # Listing the cache is slow on a large engine.
    if not any(time <= before for time in times.values()):
        return []
    return [
        StoredItem("buildkit", str(path), sum(each.size for each in records), times[path])
        for path, records in _by_build(client, times).items()
        if times[path] <= before
    ]


def remove(client: Client, builds: Sequence[StoredItem]) -> Iterator[StoredItem]:
    """Remove the builds' records, and yield each build that has lost some, or has none."""
    if not builds:
        return
    found = _by_build(client, Path(builds[0].name).parent.glob("*"))
    wanted = {build: found.get(Path(build.name), []) for build in builds}
    # A record can go only after those that build on it.
    records = sorted(set().union(*wanted.values()), key=lambda record: -record.created)
    gone: set[str] = set()
    for first in range(0, len(records), _IDS_IN_A_REQUEST):
        ids = "|".join(record.id for record in records[first : first + _IDS_IN_A_REQUEST])
        with client.doing("remove records of BuildKit's cache"):
            # Without `all`, a record stays if an image shares its layer.
            reply = client.prune_builds(filters={"id": ids}, all=True)  # type: ignore[arg-type]
        gone.update(reply.get("CachesDeleted") or ())
    for build, its_records in wanted.items():
        are_gone = [record.id in gone for record in its_records]
        if all(are_gone):
            Path(build.name).unlink(missing_ok=True)
        if all(are_gone) or any(are_gone):
            yield build


def _by_build(client: Client, paths: Iterable[Path]) -> dict[Path, list[CacheRecord]]:
    builds = {path: buildkit_notes.read(path) for path in paths}
    return made_by(builds, _records(client))


def _records(client: Client) -> list[CacheRecord]:
    with client.doing("list BuildKit's cache"):
        listed = client.build_cache()
    return [
        CacheRecord(
            each["ID"],
            each["Description"],
            datetime.fromisoformat(each["CreatedAt"]).timestamp(),
            0 if each["Shared"] else each["Size"],
        )
        for each in listed
    ]


def made_by(
    builds: Mapping[Path, Sequence[Span]], records: Sequence[CacheRecord]
) -> dict[Path, list[CacheRecord]]:
    """Return the records of each build, and leave out any that may be another's."""
    maker: dict[CacheRecord, Path] = {}
    # Each group has a number of vertexes, and all the records that fit one of them.
    groups: list[tuple[int, set[CacheRecord]]] = []
    for build, spans in builds.items():
        for span in spans:
            end = span.end or span.start + _START_UP
            meanwhile = [each for each in records if span.start <= each.created <= end]
            certain = {each for each in meanwhile if _is_certain(each, span)}
            fitting = {each for each in meanwhile if _fits(each, span)}
            maker |= dict.fromkeys(certain | fitting, build)
            if fitting:
                joined = [group for group in groups if group[1] & fitting]
                groups = [group for group in groups if not group[1] & fitting]
                count = 1 + sum(count for count, _ in joined)
                groups.append((count, fitting.union(*(each for _, each in joined))))
    doubtful = {each for count, group in groups if len(group) > count for each in group}
    found: dict[Path, list[CacheRecord]] = {build: [] for build in builds}
    for record, build in maker.items():
        if record not in doubtful or _ONLY_OURS.match(record.description):
            found[build].append(record)
    return found


def _is_certain(record: CacheRecord, span: Span) -> bool:
    holds_our_layer = record.description.strip() in _OF_A_LAYER and "] FROM " in span.name
    return holds_our_layer or _ONLY_OURS.match(record.description) is not None


def _fits(record: CacheRecord, span: Span) -> bool:
    """Tell whether the record is described as the one that the vertex made would be."""
    words, named = record.description.split(), span.name.split()
    if span.name == _CONTEXT:  # It is stored again even if the cache has an equal one.
        return span.end is not None and record.description.startswith("http url http://build")
    if not span.made_a_record:
        return False
    if _RUNS.match(span.name):
        return record.description.startswith("mount / from exec ") and words[-1] == named[-1]
    # Docker 20.10 describes all of these alike.
    return bool(_WRITES_FILES.match(span.name)) and words in (named, ["fileop", "target"])
