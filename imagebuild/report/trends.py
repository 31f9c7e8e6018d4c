"""How bandwidth went along a line of releases, and what changed wherever it stepped down."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import mul
from statistics import median

from imagebuild.checks.rccl_tests import comparison
from imagebuild.checks.rccl_tests.hardware import Hardware
from imagebuild.oci.names import MANIFEST_LABEL
from imagebuild.release import contents
from imagebuild.release.timeline import Shipped
from imagebuild.report.difference import shortened
from imagebuild.results.measurement import Measurement
from imagebuild.update import differences

BANDS = {
    "64M and more": range(48 << 20, 1 << 64),
    "1M to 32M": range(768 << 10, 48 << 20),
    "under 1M": range(768 << 10),
}
"""Message sizes, which are plotted in groups because a single one is noisy. A size may be a little
less than was asked for, so that it divides among the ranks."""

_SMALLEST_STEP = 0.01
_ALWAYS_A_STEP = 0.05
_ENOUGH_TO_TELL_NOISE = 10
_MEASURABLE = 1.0
"""GB/s. rccl-tests prints two decimals, so below this its rounding would look like a step."""
_MOST_PACKAGES = 12


@dataclass(frozen=True)
class Sample:
    """One release's measurement, by curve and size."""

    release: Shipped
    measurement: Measurement
    curves: comparison.Curves

    @property
    def peak(self) -> float:
        return max((each for curve in self.curves.values() for each in curve.values()), default=0)


@dataclass(frozen=True)
class Step:
    """A step down, to the sample at `index`. `losses` has a fraction for each band that fell."""

    index: int
    losses: Mapping[str, float]
    changes: Sequence[str]


@dataclass(frozen=True)
class Trend:
    """One check of one recipe on one kind of hardware, oldest first."""

    recipe: str
    check: str
    hardware: Hardware
    samples: Sequence[Sample]
    levels: Mapping[str, Sequence[float]]
    """For each band, every sample's bandwidth as a fraction of the first's."""
    steps: Sequence[Step]


def of_releases(newest_first: Sequence[Shipped]) -> list[Trend]:
    """Return a trend for each recipe, check and kind of hardware."""
    groups: dict[tuple[str, str, Hardware], list[Sample]] = {}
    for release in reversed(newest_first):
        for check, measurements in release.measured.items():
            for each in measurements:
                own = (release.recipe, check, Hardware.of(each))
                alike = (key for key in groups if key[:2] == own[:2] and key[2].is_like(own[2]))
                sample = Sample(release, each, comparison.curves(each, check))
                groups.setdefault(own if own in groups else next(alike, own), []).append(sample)
    in_order = sorted(groups.items(), key=lambda group: group[0][:2])
    return [_trend(*key, samples) for key, samples in in_order]


def changes(a: Sample, b: Sample) -> list[str]:
    """Say what differs between two releases, and between the runs that measured them."""
    found = [*_in_manifests(a.release, b.release), *_in_packages(a.release, b.release)]
    if a.measurement.net != b.measurement.net:
        found.append(f"network: {_arrow(a.measurement.net, b.measurement.net)}")
    return found


def _trend(recipe: str, check: str, hardware: Hardware, samples: Sequence[Sample]) -> Trend:
    levels = {}
    losses: dict[int, dict[str, float]] = {}
    for band, sizes in BANDS.items():
        known = [_ratio(a, b, sizes) for a, b in pairwise(samples)]
        if all(each is None for each in known):
            continue
        ratios = [1.0 if each is None else each for each in known]
        levels[band] = list(accumulate(ratios, mul, initial=1.0))
        least = _least_step(ratios)
        for index, ratio in enumerate(ratios, 1):
            if 1 - ratio > least:
                losses.setdefault(index, {})[band] = 1 - ratio
    steps = [
        Step(index, lost, changes(samples[index - 1], samples[index]))
        for index, lost in sorted(losses.items())
    ]
    return Trend(recipe, check, hardware, samples, levels, steps)


def _ratio(a: Sample, b: Sample, sizes: range) -> float | None:
    """Return b's bandwidth over a's, at those of the sizes that both have."""
    points = comparison.compare(a.curves, b.curves, 0)
    pairs = [(each.a, each.b) for each in points if each.size in sizes and each.b]
    before = sum(old for old, _ in pairs)
    after = sum(new for _, new in pairs)
    return after / before if before and max(before, after) >= _MEASURABLE else None


def _least_step(ratios: Sequence[float]) -> float:
    """Return the smallest loss that stands out from the noise between one release and the next."""
    if len(ratios) < _ENOUGH_TO_TELL_NOISE:
        return _SMALLEST_STEP
    usual = median(ratios)
    noise = median(abs(each - usual) for each in ratios)
    return min(max(5 * noise, _SMALLEST_STEP), _ALWAYS_A_STEP)


def _in_manifests(a: Shipped, b: Shipped) -> Iterator[str]:
    manifests = [contents.manifest(each.contents) for each in (a, b)]
    if None in manifests:
        yield "the components of one of them cannot be read"
        return
    old, new = (differences.Side("", labels={MANIFEST_LABEL: json.dumps(m)}) for m in manifests)
    for change in differences.between(old, new).changes:
        yield f"{change.subject} {change.field}: {_arrow(change.a, change.b)}"


def _in_packages(a: Shipped, b: Shipped) -> Iterator[str]:
    before, after = contents.packages(a.contents), contents.packages(b.contents)
    if before is None or after is None:
        yield "the packages of one of them cannot be read"
        return
    old, new = ({each.name: each.version for each in listed} for listed in (before, after))
    changed = sorted(name for name in old | new if old.get(name) != new.get(name))
    for name in changed[:_MOST_PACKAGES]:
        yield f"package {name}: {_arrow(old.get(name), new.get(name))}"
    if rest := changed[_MOST_PACKAGES:]:
        yield f"and the packages {', '.join(rest)}"


def _arrow(a: str | None, b: str | None) -> str:
    return " → ".join(shortened(each) or "(none)" for each in (a, b))
