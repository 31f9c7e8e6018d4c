"""The findings of `bisect`, as text."""

from collections.abc import Iterator
from statistics import median

from imagebuild.results.bisection import Bisection, Culprit, Trial
from imagebuild.text.excerpt import printable
from imagebuild.text.units import short

_SHOWN_SUSPECTS = 20


def rows(findings: Bisection) -> list[tuple[str, str, str, str]]:
    """Return a table of the trials: number, verdict, name, and the bandwidth or the reason."""
    return [
        (str(number), trial.result, trial.name, _remark(trial))
        for number, trial in enumerate(findings.trials, 1)
    ]


def conclusion(findings: Bisection) -> Iterator[str]:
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
        yield f"builds: {findings.builds}"
    if findings.evidence:
        yield f"evidence: {findings.evidence}"


def _remark(trial: Trial) -> str:
    figures = [f"{median(each):g} GB/s" for each in trial.busbw.values()]
    if trial.result == "skip" or (trial.result == "bad" and not figures):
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
