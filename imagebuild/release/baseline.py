"""The release that a candidate must keep up with, so that small losses cannot add up."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from imagebuild.errors import CheckError, Problem, UsageError
from imagebuild.events import Emit, Noted, Warned
from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.recipe.stack import Stack
from imagebuild.recipe.tags import fits_a_template
from imagebuild.release import bandwidth, drift, ledger, published
from imagebuild.release.attachments import Attachments
from imagebuild.release.bandwidth import Measured
from imagebuild.release.history import ReleaseLog
from imagebuild.release.records import CheckEntry, Record
from imagebuild.results.measurement import Comparison


@dataclass(frozen=True)
class MeasuredImage:
    image: Reference
    """The image, by digest."""
    measured: Measured


def named(image: Reference, registry: Registry) -> MeasuredImage:
    """Return the baseline that the user has named. Raise an error if it could stop nothing."""
    if (digest := registry.digest(image)) is None:
        raise published.no_such_image(image)
    measured = bandwidth.of_records(Attachments(registry, image.at(digest)).read_records())
    if not measured:
        raise CheckError(
            f"the baseline {image} has no measurement on record",
            remedy="Measure it with `imagebuild verify --digest`, or name another.",
        )
    return MeasuredImage(image.at(digest), measured)


@dataclass(frozen=True)
class Baseline:
    named: MeasuredImage | None
    """If it is None, the last stable release that was measured on like hardware is taken."""
    tolerance: float
    min_size: int

    def enforce(
        self, records: Sequence[Record], stack: Stack, history: ReleaseLog, emit: Emit
    ) -> Reference | None:
        """Raise CheckError if the candidate with these records has fallen behind.

        Return the image that it was compared with, if there is one.
        """
        candidate = bandwidth.of_records(records)
        baseline = self.named or self._last_stable(candidate, stack, history)
        if baseline is None:
            message = (
                f"no stable release of {stack.name} in {history.repository.repository} "
                "was measured on like hardware, so the release goes on without a baseline"
            )
            remedy = "Make a stable release, or run `imagebuild verify` for one on this hardware."
            emit(Warned(Problem(message, remedy=remedy)))
            return None

        comparison = self._compare(baseline.measured, candidate)
        if comparison.rows and all(each.size < self.min_size for each in comparison.rows):
            raise UsageError(
                f"the baseline {baseline.image} has no measurement from --min-size up",
                remedy="Give a smaller --min-size.",
            )
        for warning in comparison.warnings:
            emit(Warned(Problem(warning)))
        problems = []
        for check in comparison.checks:
            finding, advice = _FINDINGS[check.outcome]
            said = f"check '{check.name}' {finding} the baseline {baseline.image}"
            if check.outcome == "ok":
                emit(Noted(f"{said}: {check.detail}"))
            elif check.outcome == "unlike" and not self.named:
                emit(Warned(Problem(said, details=[check.detail])))
            else:
                problems.append(Problem(said, remedy=advice, details=[check.detail]))
        if problems:
            raise CheckError.of(problems)
        return baseline.image

    def _compare(self, baseline: Measured, candidate: Measured) -> Comparison:
        return drift.compare(baseline, candidate, self.tolerance, self.min_size)

    def _last_stable(
        self, candidate: Measured, stack: Stack, history: ReleaseLog
    ) -> MeasuredImage | None:
        def is_comparable(measured: Measured) -> bool:
            comparison = self._compare(measured, candidate)
            is_unlike = any(check.outcome == "unlike" for check in comparison.checks)
            return bool(measured) and (bool(comparison.rows) or not is_unlike)

        kept = None
        for release in _stable_releases(stack, history):
            # The newest may have been measured since its release. To ask that of all takes long.
            at_release = release.contents.measured if release.contents else ()
            if kept is None or is_comparable(_of_checks(at_release, kept, release.digest)):
                image = history.repository.at(release.digest)
                records = Attachments(history.registry, image).read_records()
                if kept is None:
                    # An earlier release may have measured a check that has since been dropped.
                    kept = {(each.component, each.name) for it in records for each in it.checks}
                measured = _of_checks(bandwidth.standing(records), kept, release.digest)
                if is_comparable(measured):
                    return MeasuredImage(image, measured)
        return None


def _of_checks(
    entries: Sequence[CheckEntry], names: Collection[tuple[str | None, str]], digest: str
) -> Measured:
    """Return the measurements of the checks with these components and names."""
    wanted = [each for each in entries if (each.component, each.name) in names]
    return bandwidth.by_check(wanted, digest)


_FINDINGS = {
    "ok": ("keeps up with", None),
    "slower": (
        "is slower than in",
        "`imagebuild bisect BASELINE CANDIDATE --min-busbw GB/S` finds the cause of a lower peak. "
        "To accept the loss, give another --baseline, or a larger --tolerance.",
    ),
    "missing": (
        "lacks a measurement of",
        "Run `imagebuild verify` for this digest on a host that can measure it.",
    ),
    "unlike": (
        "ran on other hardware, and was not compared with",
        "Run `imagebuild verify` for one of the two on the other's hardware.",
    ),
}


def _stable_releases(stack: Stack, history: ReleaseLog) -> Iterator[Record]:
    """Yield the releases of the recipe and its lock under their own tags, newest first."""
    withdrawals = history.withdrawals()
    for release in history.releases():
        has_own_tag = any(fits_a_template(tag, stack) for tag in release.tags)
        if has_own_tag and not release.overrides and not ledger.withdrawal_of(release, withdrawals):
            yield release
