"""The Python of a base, as survey-python.py describes it, and the files that suit it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from packaging import utils
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from imagebuild.fetching.pip.index import Link


@dataclass(frozen=True)
class Installed:
    version: str
    requires: tuple[str, ...]


@dataclass(frozen=True)
class Python:
    ranks: Mapping[str, int]
    """The wheel tags that it supports. The best has rank 0."""
    markers: Mapping[str, str]
    packages: Mapping[str, Installed]

    @classmethod
    def of_survey(cls, text: str) -> "Python":
        described = json.loads(text)
        # Of two copies of a package, the first is the one that is imported.
        packages: dict[str, Installed] = {
            utils.canonicalize_name(each["name"]): Installed(each["version"], (*each["requires"],))
            for each in reversed(described["packages"])
        }
        ranks = {tag: rank for rank, tag in enumerate(described["tags"])}
        return cls(ranks, described["markers"], packages)

    @property
    def version(self) -> str:
        return self.markers["python_version"]

    def is_allowed_by(self, requires_python: str | None) -> bool:
        try:
            allowed = SpecifierSet(requires_python or "")
        except InvalidSpecifier:  # pip passes over these too.
            return True
        return allowed.contains(self.markers["python_full_version"].rstrip("+"), prereleases=True)

    def fit(self, project: str, link: Link) -> tuple[Version, int] | None:
        """Return a file's version and rank, or None if it is not `project` for this Python."""
        try:
            if link.file.endswith(".tar.gz"):
                name, version = utils.parse_sdist_filename(link.file)
                ranks = [len(self.ranks)]
            else:
                name, version, _, tags = utils.parse_wheel_filename(link.file)
                ranks = [self.ranks[str(tag)] for tag in tags if str(tag) in self.ranks]
        except (utils.InvalidSdistFilename, utils.InvalidWheelFilename, InvalidVersion):
            return None
        if name == project and ranks and self.is_allowed_by(link.requires_python):
            return version, min(ranks)
        return None
