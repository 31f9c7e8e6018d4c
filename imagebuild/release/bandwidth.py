"""The bandwidth in an image's records: how it is stored, and which measurements stand."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from graphlib import TopologicalSorter

from pydantic import TypeAdapter

from imagebuild.checks.rccl_tests.hardware import Hardware
from imagebuild.errors import RegistryError
from imagebuild.release import ledger, packing
from imagebuild.release.records import CheckEntry, Record
from imagebuild.results.measurement import Measurement
from imagebuild.text.secrets import without_secrets

Measured = dict[str, list[Measurement]]
"""By the check's name, the latest measurement on each kind of hardware, newest first."""

_MOST_ROWS = 500


def pack(measurement: Measurement | None) -> str:
    """Return a measurement as a record holds it. One of 28 sizes takes about 1.5 kB."""
    if measurement is None or not measurement.rows:
        return ""
    step = math.ceil(len(measurement.rows) / _MOST_ROWS)
    thinned = [f"one row in {step} is on record"] if step > 1 else []
    stored = replace(
        measurement,
        rows=measurement.rows[::-step][::-1],
        reasons=[*map(without_secrets, measurement.reasons)],
        causes=[*map(without_secrets, measurement.causes)],
        notes=[*map(without_secrets, measurement.notes), *thinned],
    )
    return packing.pack(json.dumps(stored, default=vars, separators=(",", ":")))


def of_records(records: Sequence[Record]) -> Measured:
    """Return the measurements that stand in the records of one image."""
    return by_check(standing(records), records[0].digest) if records else {}


def standing(records: Iterable[Record]) -> tuple[CheckEntry, ...]:
    """Return the latest pass of each check on each kind of hardware, or else its latest failure."""
    found = [
        (entry, record.digest)
        for record in _newest_first(records)
        for entry in record.checks
        if entry.measurement
    ]
    passed = {(entry.component, entry.name) for entry, _ in found if entry.result == "pass"}
    latest: dict[tuple[str | None, str, Hardware], CheckEntry] = {}
    for entry, digest in found:
        if entry.result == "pass" or (entry.component, entry.name) not in passed:
            hardware = Hardware.of(_unpack(entry, digest))
            latest.setdefault((entry.component, entry.name, hardware), entry)
    return tuple(latest.values())


def by_check(entries: Sequence[CheckEntry], digest: str) -> Measured:
    """Unpack the entries that stand. A name that two components use gets the component's too."""
    owners = Counter(name for _, name in {(entry.component, entry.name) for entry in entries})
    found: Measured = {}
    for entry in entries:
        is_ambiguous = owners[entry.name] > 1 and entry.component
        name = f"{entry.component}: {entry.name}" if is_ambiguous else entry.name
        found.setdefault(name, []).append(_unpack(entry, digest))
    return dict(sorted(found.items()))


def _newest_first(records: Iterable[Record]) -> Sequence[Record]:
    """Clocks may differ, so a run that another had read when it began is older than that one."""
    runs = [each for each in records if each.kind in ledger.RUN_KINDS]
    read_by = {each.run: each.after for each in runs}
    depth: dict[str, int] = {}
    for run in TopologicalSorter(read_by).static_order():
        depth[run] = 1 + max((depth[earlier] for earlier in read_by.get(run, ())), default=0)
    return sorted(runs, key=lambda each: (depth[each.run], each.at, each.run), reverse=True)


def _unpack(entry: CheckEntry, digest: str) -> Measurement:
    try:
        return _adapter().validate_json(packing.unpack(entry.measurement))
    except ValueError:
        raise RegistryError(
            f"the recorded measurement of '{entry.name}' on {digest} is damaged",
            remedy="Restore the image's records from a backup.",
        ) from None


@cache
def _adapter() -> TypeAdapter[Measurement]:
    return TypeAdapter(Measurement)
