"""Choosing the files that a group's requirements need on top of what its base already has.

pip itself would replace a package of the base to suit a dependency, and so put PyPI's torch in the
place of ROCm's. Here such a package stays, unless the recipe itself asks for another version of it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import resolvelib
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from resolvelib.structs import RequirementInformation

from imagebuild.errors import SourceError
from imagebuild.fetching.pip.index import Index, Link
from imagebuild.fetching.pip.metadata import Metadata
from imagebuild.fetching.pip.python import Python
from imagebuild.text.secrets import without_secrets

_MAX_ROUNDS = 5000


@dataclass(frozen=True)
class Need:
    """A requirement on a package, or on one of its extras."""

    name: str
    extra: str = ""
    versions: SpecifierSet = field(default_factory=SpecifierSet)
    url: str | None = None

    def __str__(self) -> str:
        extra = f"[{self.extra}]" if self.extra else ""
        return f"{self.name}{extra}{self.versions}"

    def allows(self, version: str) -> bool:
        try:
            return not self.versions or self.versions.contains(Version(version), prereleases=True)
        except InvalidVersion:  # Some packages of a distribution have such a version.
            return False


@dataclass(frozen=True)
class Choice:
    """One version of a package, or of one of its extras."""

    name: str
    version: str
    link: Link | None
    """None for a package of the base."""
    extra: str = ""


_Key = tuple[str, str]
_Cause = RequirementInformation[Need, Choice]


@dataclass
class RequirementResolver(resolvelib.AbstractProvider[Need, Choice, _Key]):
    """Resolves one group. The methods after `resolve` are those that resolvelib calls."""

    requirements: Sequence[str]
    python: Python
    index: Index
    metadata_of: Callable[[Link], Metadata]
    preferred: Collection[str]
    """The names of files that are chosen wherever they fit, even if there are newer ones."""

    def __post_init__(self) -> None:
        self._asked = list(self._needs(self.requirements))
        self._urls = {need.name: need.url for need in self._asked if need.url}
        self._held = dict(self.python.packages)
        for need in self._asked:
            if need.name in self._held and (
                need.url or not need.allows(self._held[need.name].version)
            ):
                del self._held[need.name]

    def resolve(self) -> list[Choice]:
        """Return a choice for each package that is needed. Raise SourceError if none fits."""
        resolver = resolvelib.Resolver(self, resolvelib.BaseReporter())
        try:
            result = resolver.resolve(self._asked, _MAX_ROUNDS)
        except resolvelib.ResolutionImpossible as error:
            raise self._conflict(list(error.causes)) from None
        except resolvelib.ResolutionTooDeep:
            message = f"found no versions that fit each other in {_MAX_ROUNDS} rounds"
            raise SourceError(message, remedy="Narrow the requirements.") from None
        return [choice for choice in result.mapping.values() if not choice.extra]

    def identify(self, requirement_or_candidate: Need | Choice) -> _Key:
        return requirement_or_candidate.name, requirement_or_candidate.extra

    def get_preference(
        self,
        identifier: _Key,
        resolutions: object,
        candidates: object,
        information: object,
        backtrack_causes: Sequence[_Cause],
    ) -> tuple[bool, bool, _Key]:
        """Decide first what has just conflicted, and then what the recipe names."""
        name, _ = identifier
        has_conflicted = any(cause.requirement.name == name for cause in backtrack_causes)
        return not has_conflicted, all(need.name != name for need in self._asked), identifier

    def find_matches(
        self,
        identifier: _Key,
        requirements: Mapping[_Key, Iterator[Need]],
        incompatibilities: Mapping[_Key, Iterator[Choice]],
    ) -> Callable[[], Iterator[Choice]]:
        name, extra = identifier
        needs = [*requirements[identifier], *(requirements.get((name, ""), ()) if extra else ())]
        refused = set(incompatibilities[identifier])
        choices = [replace(choice, extra=extra) for choice in self._choices(name, needs)]
        # This is lazy, because a file may have to be downloaded to see which Python it needs.
        return lambda: (each for each in choices if each not in refused and self._runs(each))

    def is_satisfied_by(self, requirement: Need, candidate: Choice) -> bool:
        return requirement.allows(candidate.version)

    def get_dependencies(self, candidate: Choice) -> list[Need]:
        if candidate.link:
            requires = self.metadata_of(candidate.link).requires
        else:
            requires = self._held[candidate.name].requires
        always = list(self._needs(requires))
        if not candidate.extra:
            return always if candidate.link else []  # The base's packages work as they are.
        itself = Need(candidate.name, versions=SpecifierSet(f"==={candidate.version}"))
        added = [need for need in self._needs(requires, candidate.extra) if need not in always]
        return [itself, *added]

    def _needs(self, requirements: Iterable[str], extra: str = "") -> Iterator[Need]:
        """Yield the requirements whose markers hold for the base's Python."""
        for text in requirements:
            try:
                parsed = Requirement(text)
            except InvalidRequirement:
                message = f"a package has the invalid requirement '{without_secrets(text)}'"
                raise SourceError(message, remedy="Ask for newer versions.") from None
            if not parsed.marker or parsed.marker.evaluate({**self.python.markers, "extra": extra}):
                name = canonicalize_name(parsed.name)
                for each in ("", *sorted(map(canonicalize_name, parsed.extras))):
                    yield Need(name, each, parsed.specifier, parsed.url)

    def _choices(self, name: str, needs: Sequence[Need]) -> list[Choice]:
        """Return the versions that meet `needs`, the best first."""
        if name in self._held:
            installed = self._held[name].version
            is_met = all(need.allows(installed) for need in needs)
            return [Choice(name, installed, None)] if is_met else []
        if name in self._urls:
            links = [Link.of_url(self._urls[name])]
        elif any(need.url for need in needs):
            message = f"a package needs {name} from a URL"
            raise SourceError(message, remedy=f"If you trust it, list it too, as `{name} @ URL`.")
        else:
            links = list(self.index.links(name))
        return self._best_files(name, links, needs)

    def _best_files(self, name: str, links: Iterable[Link], needs: Sequence[Need]) -> list[Choice]:
        """Return a choice for each version. Wheels come before source archives, newest first."""
        versions = SpecifierSet(",".join(str(need.versions) for need in needs))
        is_exact = any(
            each.operator in ("==", "===") and "*" not in each.version for each in versions
        )
        ranked = []
        for link in links:
            fit = self.python.fit(name, link)
            if fit and (is_exact or not link.is_yanked):
                version, rank = fit
                order = (link.file in self.preferred, link.file.endswith(".whl"), version, -rank)
                ranked.append((order, version, link))
        allowed = set(versions.filter({version for _, version, _ in ranked}))
        best: dict[Version, Link] = {}
        for _, version, link in sorted(ranked, key=lambda each: each[0], reverse=True):
            if version in allowed:
                best.setdefault(version, link)
        return [Choice(name, str(version), link) for version, link in best.items()]

    def _runs(self, choice: Choice) -> bool:
        link = choice.link
        return not link or self.python.is_allowed_by(self.metadata_of(link).requires_python)

    def _conflict(self, causes: Sequence[_Cause]) -> SourceError:
        details = [
            f"{f'{by.name} {by.version}' if by else 'the recipe'} needs {need}"
            for need, by in causes
        ]
        names = sorted({cause.requirement.name for cause in causes})
        if held := [name for name in names if name in self._held]:
            message = f"the base has {held[0]} {self._held[held[0]].version}, which does not fit"
            remedy = f"Choose versions that fit it. To replace it, list {held[0]} with a version."
        else:
            message = f"no version of {', '.join(names)} fits, for Python {self.python.version}"
            remedy = f"Check the names and the versions. Searched: {self.index}."
        return SourceError(message, remedy=remedy, details=list(dict.fromkeys(details))[:20])
