"""The findings of `bisect`, as JSON and as text."""

from collections.abc import Iterator
from statistics import median

from imagebuild.bisecting.findings import Culprit, Findings, Trial
from imagebuild.text.excerpt import printable
from imagebuild.text.units import short

_SHOWN_SUSPECTS = 20


def document(findings: Findings) -> dict[str, object]:
    """Return the findings as `--json` prints them."""
    guilty = [_culprit(each) for each in findings.guilty]
    return {
        "good": findings.good,
        "bad": findings.bad,
        "checks": findings.checks,
        "culprit": guilty[0] if guilty else None,
        "together": guilty[1:],
        "inseparable": [_culprit(each) for each in findings.inseparable],
        "builds": _builds(findings),
        "trials": [_trial(each) for each in findings.trials],
        "notes": findings.notes,
        "evidence": findings.evidence,
    }


def rows(findings: Findings) -> list[tuple[str, str, str, str]]:
    """Return a table of the trials: number, verdict, name, and the bandwidth or the reason."""
    return [
        (str(number), trial.verdict, trial.name, _remark(trial))
        for number, trial in enumerate(findings.trials, 1)
    ]


def conclusion(findings: Findings) -> Iterator[str]:
    """Yield the lines that follow the table of trials."""
    if len(findings.guilty) > 1:
        yield f"these {len(findings.guilty)} changes are guilty only together:"
    for culprit in findings.guilty:
        yield from _described("culprit", culprit)
    if findings.guilty and findings.inseparable:
        yield "it cannot be tested without the following, which may share the blame:"
    for culprit in findings.inseparable:
        yield from _described("suspect", culprit)
    yield from (f"note: {note}" for note in findings.notes)
    if findings.trials:
        yield f"builds: {_builds(findings)}"
    if findings.evidence:
        yield f"evidence: {findings.evidence}"


def _builds(findings: Findings) -> int:
    return sum(trial.built for trial in findings.trials)


def _culprit(culprit: Culprit) -> dict[str, object]:
    return {
        "component": culprit.component,
        "field": culprit.field,
        "good": culprit.good,
        "bad": culprit.bad,
        "commit": culprit.commit,
        "title": culprit.title,
        "suspects": culprit.suspects,
    }


def _trial(trial: Trial) -> dict[str, object]:
    return {
        "name": trial.name,
        "result": trial.verdict,
        "detail": trial.detail,
        "busbw": {title: each.busbw for title, each in trial.readings.items() if each.busbw},
        "image": trial.image,
        "built": trial.built,
        "resumed": trial.resumed,
    }


def _remark(trial: Trial) -> str:
    figures = [f"{median(each.busbw):g} GB/s" for each in trial.readings.values() if each.busbw]
    if trial.verdict == "skip" or (trial.verdict == "bad" and not figures):
        return printable(trial.detail, 120)
    return ", ".join(figures)


def _described(label: str, culprit: Culprit) -> Iterator[str]:
    yield f"{label}: {culprit.component} {culprit.field}"
    for side, value in (("good", culprit.good), ("bad", culprit.bad)):
        yield f"  {side:6}  {printable(' '.join((value or '(none)').split()), 200)}"
    if culprit.commit:
        lacks = ", a fix that BAD lacks" if culprit.commit == culprit.good else ""
        yield f"  commit  {short(culprit.commit)}{lacks}: {printable(culprit.title or '')}"
    elif culprit.good == culprit.bad:
        yield "  the names are the same, so the contents differ"
    for commit in culprit.suspects[:_SHOWN_SUSPECTS]:
        yield f"  maybe   {commit}"
    if len(culprit.suspects) > _SHOWN_SUSPECTS:
        yield f"  and {len(culprit.suspects) - _SHOWN_SUSPECTS} more, which --json lists"
