"""Looking for a component or a package in an image, each kind by its own order of versions."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from imagebuild.errors import UsageError
from imagebuild.recipe import versions
from imagebuild.release import contents
from imagebuild.release.records import Contents
from imagebuild.release.timeline import Shipped
from imagebuild.results.published import Match

_NAME = re.compile(r"\s*(\w[\w.+-]*)\s*(.*)", re.DOTALL | re.ASCII)
_BOUND = re.compile(r"(<=|>=|==|!=|<|>|=)\s*(\w[\w.:/+~^-]*(?:(?<=\.)\*)?)[\s,]*", re.ASCII)
_SIGNS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
_REPACKED = re.compile(r"[.+~](?:dfsg|ds|repack)[\d.]*")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


@dataclass(frozen=True)
class Query:
    """A name, and the bounds on its version."""

    name: str
    bounds: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, typed: str) -> "Query":
        if (found := _NAME.fullmatch(typed)) and not _BOUND.sub("", found[2]):
            bounds = tuple((s.replace("==", "="), text) for s, text in _BOUND.findall(found[2]))
            if all(_is_meaningful(*bound) for bound in bounds):
                return cls(found[1].lower(), bounds)
        raise UsageError(
            f"--contains cannot take '{typed}'",
            remedy="Write it as ucx, 'ucx<1.18', 'ucx>=1.15,<1.18' or 'ucx=1.15.*', in quotes.",
        )

    def search(self, image: Contents) -> tuple[list[Match], list[str]]:
        """Return what matches in the image, and why there may be more."""
        manifest = contents.manifest(image)
        # PyPI spells the separators in a name as it likes.
        packages = contents.packages(image, max(re.split(r"[-_.]", self.name), key=len))
        tested = [*self._components((manifest or {}).get("components", {}))]
        for package in packages or ():
            own = Match(package.kind, package.name, package.version)
            wanted = canonicalize_name(self.name) if package.kind == "pypi" else self.name
            if package.name.lower() == wanted:
                tested.append((own, self._allows(package.kind, package.version)))
            elif package.source.lower() == wanted:
                tested.append((own, self._allows(package.kind, package.source_version)))
        doubts = [
            f"{each.name} is at {each.version or 'an unknown version'}"
            for each, is_allowed in tested
            if is_allowed is None
        ]
        if manifest is None:
            doubts.append("its components cannot be read")
        if packages is None:
            doubts.append("its packages cannot be read")
        return [each for each, is_allowed in tested if is_allowed], doubts

    def _components(self, described: Mapping[str, Any]) -> Iterator[tuple[Match, bool | None]]:
        for name, component in described.items():
            if name.lower() == self.name:
                version, commit = component["version"], component.get("commit") or ""
                match = Match("component", name, version)
                yield match, self._allows("component", version or "", commit)

    def _allows(self, kind: str, version: str, commit: str = "") -> bool | None:
        """Tell whether the version is within the bounds, or return None if it cannot be ordered."""
        answers = [_meets(kind, version, commit, *bound) for bound in self.bounds]
        return False if False in answers else None if None in answers else True


@dataclass(frozen=True)
class Search:
    """The releases that have a match, and those that may have one."""

    matching: list[tuple[Shipped, list[Match]]]
    undecided: list[tuple[Shipped, list[str]]]
    warnings: list[str]


def search(releases: Sequence[Shipped], queries: Sequence[Query]) -> Search:
    """Find the releases that match any of the queries. With no query, all do."""
    if not queries:
        return Search([(release, []) for release in releases], [], [])
    matching, undecided = [], []
    without_sources = 0
    for release in releases:
        answers = [query.search(release.contents) for query in queries]
        if matches := [match for found, _ in answers for match in found]:
            matching.append((release, matches))
        elif doubts := [doubt for _, found in answers for doubt in found]:
            undecided.append((release, doubts))
        else:
            without_sources += contents.lacks_sources(release.contents)
    counts = {
        "may or may not contain it": len(undecided),
        "have an older SBOM, in which a package cannot be found by its source": without_sources,
    }
    warnings = [f"{n} of {len(releases)} releases {what}" for what, n in counts.items() if n]
    return Search(matching, undecided, warnings)


def _is_meaningful(sign: str, limit: str) -> bool:
    """A ref or a wildcard can only be equal or not."""
    return sign in ("=", "!=") or ("*" not in limit and bool(re.search(r"\d", limit)))


@cache
def _meets(kind: str, version: str, commit: str, sign: str, limit: str) -> bool | None:
    if not (version or commit):
        return None
    if kind == "component":
        return _component_meets(version, commit, sign, limit)
    if limit.endswith(".*"):
        series = limit.removesuffix(".*")
        is_in_series = re.match(rf"{re.escape(series)}(?!\d)", _as_precise(version, series))
        return bool(is_in_series) == (sign == "=")
    try:
        return bool(_SIGNS[sign](_compare(kind, version, limit), 0))
    except ValueError:
        return None


def _component_meets(version: str, commit: str, sign: str, limit: str) -> bool | None:
    if versions.is_range(sign + limit):
        parsed = versions.parse(version)
        if parsed:
            return versions.within(parsed, sign + limit)
        if not _COMMIT.fullmatch(limit):
            return None
    if sign not in ("=", "!="):
        return None
    is_same = version == limit or bool(_COMMIT.fullmatch(limit) and commit.startswith(limit))
    return is_same == (sign == "=")


def _compare(kind: str, version: str, limit: str) -> int:
    """Return -1, 0 or 1. Raise ValueError for what is no version of this kind."""
    if kind == "pypi":
        own, other = Version(version), Version(limit)
        own = own if other.local else Version(own.public)
        return (own > other) - (own < other)
    from univers import debian, rpm  # It is slow to import.

    compare = debian.compare_versions if kind == "deb" else rpm.compare_rpm_versions
    return int(compare(_as_precise(version, limit), limit))


def _as_precise(version: str, limit: str) -> str:
    """Leave out what a distribution has added to upstream's version, unless `limit` has it too."""
    if ":" not in limit:
        version = version.partition(":")[2] or version
    if "-" not in limit:
        version = version.rpartition("-")[0] or version
        if "really" not in limit:  # Debian goes back to 1.2 as 1.3+really1.2.
            version = version.rpartition("really")[2]
        if not _REPACKED.search(limit):
            version = _REPACKED.sub("", version)
    return version
