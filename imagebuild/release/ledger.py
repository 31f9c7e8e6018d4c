"""Adding up an image's records. The outcome does not depend on their order, or on any clock.

A pass counts only if its run began after reading all that speaks against the check: each failure,
each run that never reported, and each sign of a missing record.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from imagebuild.release.records import Checked, CheckEntry, Record, Verdict

FORMAT_1 = "format-1"
"""The start of the run's name in a record that was converted from format 1."""
DAMAGED = "damaged"
"""The run of a record that stands in for one that cannot be read."""
RUN_KINDS = ("upload", "start", "result", "end")
RELEASE_KINDS = ("release", "rollback")
WITHDRAWAL_KINDS = ("withdrawal", "reinstatement")

_UPLOAD = "upload"
"""Stands for the record of the upload, which every image must have."""
_MISSING = "a record of this digest is missing from the registry, and may have been a failure"


@dataclass(frozen=True)
class _Fact:
    """What one run says about one check."""

    record: Record
    entry: CheckEntry

    @property
    def name(self) -> str:
        return f"{self.record.run}:{self.entry.hash[:12]}:{self.entry.result}"

    def as_checked(self) -> Checked:
        entry = self.entry
        result = entry.result
        return Checked(
            name=entry.name,
            component=entry.component,
            tier=entry.tier,
            result="skip" if result == "unknown" else result,
            detail=entry.detail,
            at=self.record.at,
            is_in_doubt=result == "unknown",
            record=self.record,
        )


def verdict(digest: str, records: Sequence[Record]) -> Verdict:
    """Return what the records say about the image."""
    missing = _missing(records)
    by_check = _by_check(records)
    releases = [record for record in records if record.kind in RELEASE_KINDS]
    for release in releases:
        for entry in release.checks:
            # A release only says which checks it rested on. Their results are the runs' to give.
            unrun = entry.model_copy(update={"result": "skip", "detail": "not run on this digest"})
            by_check[entry.hash].append(_Fact(release, unrun))
    shipped = frozenset(entry.hash for release in releases for entry in release.checks)
    return Verdict(
        digest=digest,
        checks={key: _standing(facts, missing) for key, facts in sorted(by_check.items())},
        doubt=_MISSING if missing else "",
        shipped_under=shipped if releases else None,
        withdrawal=max(withdrawals(records), key=_by_time, default=None),
    )


def what_was_read(records: Sequence[Record]) -> tuple[str, ...]:
    """Return the `after` of a run that begins with these records.

    It leaves out the runs that other runs name, and the objections that a pass has answered. So it
    does not grow from run to run, and a record that goes missing still leaves a name behind.
    """
    runs = [record for record in records if record.kind in RUN_KINDS]
    newest = {each.run for each in runs} - {name for each in runs for name in each.after}
    objections = (fact.name for facts in _by_check(records).values() for fact in _unanswered(facts))
    return tuple(sorted({_UPLOAD, *newest, *objections, *_missing(records)} - {DAMAGED}))


def withdrawals(records: Iterable[Record]) -> list[Record]:
    """Return the withdrawals that nobody has lifted."""
    listed = list(records)
    lifted = {run for each in listed if each.kind == "reinstatement" for run in each.after}
    return [each for each in listed if each.kind == "withdrawal" and each.run not in lifted]


def withdrawal_of(release: Record, standing: Iterable[Record]) -> Record | None:
    """Return the withdrawal that covers a release: of its digest, or of its key."""
    return next(iter(covering(standing, release.digest, release.key)), None)


def covering(standing: Iterable[Record], digest: str | None, key: str) -> list[Record]:
    """Return the withdrawals of an image. Another build of its key is still the same image."""
    return [each for each in standing if each.digest == digest or (key and each.key == key)]


def unfinished_runs(records: Sequence[Record]) -> list[Record]:
    """Return the start of each run that has not ended."""
    ended = {record.run for record in records if record.kind == "end"}
    return [each for each in records if each.kind == "start" and each.run not in ended]


def _by_check(records: Sequence[Record]) -> dict[str, list[_Fact]]:
    by_check: dict[str, list[_Fact]] = defaultdict(list)
    for fact in _facts(records):
        by_check[fact.entry.hash].append(fact)
    return by_check


def _facts(records: Sequence[Record]) -> Iterator[_Fact]:
    reported = set()
    for record in records:
        if record.kind in ("upload", "result", "end"):
            for entry in record.checks:
                reported.add((record.run, entry.hash))
                yield _Fact(record, entry)
    for start in unfinished_runs(records):
        detail = f"a run that began at {start.at} on {start.host} has not reported"
        for entry in start.checks:
            if (start.run, entry.hash) not in reported:
                yield _Fact(start, entry.model_copy(update={"result": "unknown", "detail": detail}))


def _missing(records: Sequence[Record]) -> set[str]:
    """Return the runs that other runs have read, and that the registry no longer has."""
    runs = [record for record in records if record.kind in RUN_KINDS]
    present = {record.run for record in runs}
    if any(record.kind == "upload" for record in runs):
        present.add(_UPLOAD)
    expected = {
        _UPLOAD,
        *(name for record in records if record.kind != "reinstatement" for name in record.after),
    }
    # A document of format 1 gets a new name whenever it is rewritten.
    return {
        name for name in expected - present if ":" not in name and not name.startswith(FORMAT_1)
    }


def _standing(facts: Sequence[_Fact], missing: set[str]) -> Checked:
    """Return the result that stands for one check."""
    passes = [fact for fact in facts if fact.entry.result == "pass"]

    def latest(some: Iterable[_Fact]) -> Checked:
        return max(some, key=lambda fact: (*_by_time(fact.record), fact.entry.detail)).as_checked()

    objections = _unanswered(facts)
    if failures := [fact for fact in objections if fact.entry.result == "fail"]:
        return latest(failures)
    if objections:
        return latest(objections)
    if missing - _answered(facts):
        in_doubt = {"result": "skip", "detail": _MISSING, "is_in_doubt": True}
        return latest(facts).model_copy(update=in_doubt)
    return latest(passes or [fact for fact in facts if fact.record.kind in RUN_KINDS] or facts)


def _answered(facts: Sequence[_Fact]) -> set[str]:
    """Return all that was read by the runs in which one check passed."""
    return {name for fact in facts if fact.entry.result == "pass" for name in fact.record.after}


def _unanswered(facts: Sequence[_Fact]) -> list[_Fact]:
    """Return what speaks against one check, and has not been followed by a pass."""
    answered = _answered(facts)
    return [fact for fact in facts if _objects(fact) and fact.name not in answered]


def _objects(fact: _Fact) -> bool:
    return fact.entry.result in ("fail", "unknown")


def _by_time(record: Record) -> tuple[str, str]:
    """Order records to choose which one to show. No decision rests on this."""
    return record.at, record.run
