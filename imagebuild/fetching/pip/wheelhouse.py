"""Pinning a group of Python packages, and keeping their files in the store by content."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from imagebuild.errors import SourceError
from imagebuild.events import Noted
from imagebuild.fetching.pip import metadata, settings
from imagebuild.fetching.pip.index import Index, Link
from imagebuild.fetching.pip.metadata import Metadata
from imagebuild.fetching.pip.python import Python
from imagebuild.fetching.pip.resolving import Choice, RequirementResolver
from imagebuild.host import disk
from imagebuild.host.home import scratch_folder
from imagebuild.recipe import pip
from imagebuild.recipe.pip import PinnedPackage, PipGroup
from imagebuild.sources.store import Store


@dataclass
class Wheelhouse:
    """The files of one group. Only this machine talks to the index, so no build sees its login."""

    group: PipGroup
    store: Store
    _metadata: dict[Link, Metadata] = field(default_factory=dict, init=False, repr=False)
    _sha256s: dict[Link, str] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self._index = Index(settings.for_group(self.group), self.store.emit)

    def pin(self, survey: str, preferred: Collection[str]) -> str:
        """Resolve the group for the Python that `survey` describes."""
        python = Python.of_survey(survey)
        requirements = self.group.requirements
        choices = RequirementResolver(
            requirements, python, self._index, self._describe, preferred
        ).resolve()
        packages = [self._pinned(choice, python) for choice in choices]
        return pip.as_pin([PinnedPackage("python", python.version), *packages])

    def fetch(self, pin: str) -> dict[str, Path]:
        """Put the pin's files in the store, and return their paths there by file name."""
        files = {}
        for package in pip.files_in(pin):
            assert package.file
            assert package.sha256
            files[package.file] = self._stored(package, package.sha256)
        return files

    def _pinned(self, choice: Choice, python: Python) -> PinnedPackage:
        link = choice.link
        if link is None:
            return PinnedPackage(choice.name, choice.version)
        replaces_base = choice.name in python.packages
        sha256 = link.sha256 or self._fetched(link).name
        if replaces_base:
            self._require_meant(choice, python.packages[choice.name].version)
        package = PinnedPackage(choice.name, choice.version, link.file, sha256, replaces_base)
        if not re.fullmatch(pip.PIN_LINE, str(package)):
            raise SourceError(f"the index has an invalid name or sha256 for {link.file!r}")
        return package

    def _require_meant(self, choice: Choice, installed: str) -> None:
        """Refuse to put a public release in the place of a vendor's build, such as 2.8.0+rocm7."""
        is_insisted_on = any(
            canonicalize_name(each.name) == choice.name
            and (each.url or "===" in str(each.specifier))
            for each in map(Requirement, self.group.requirements)
        )
        if "+" in installed and "+" not in choice.version and not is_insisted_on:
            raise SourceError(
                f"the public {choice.name} {choice.version} would replace the base's {installed}",
                remedy=f"Allow that version, or insist with {choice.name}==={choice.version}.",
            )

    def _describe(self, link: Link) -> Metadata:
        if link not in self._metadata:
            if link.has_metadata and link.file.endswith(".whl"):
                parts = urlsplit(link.url)
                url = parts._replace(path=f"{parts.path}.metadata").geturl()
                with scratch_folder(self.store.home) as scratch:
                    self._index.download(url, scratch / "METADATA")
                    self._metadata[link] = metadata.parse((scratch / "METADATA").read_bytes())
            else:
                self._metadata[link] = metadata.of_file(self._fetched(link), link.file)
        return self._metadata[link]

    def _find(self, package: PinnedPackage) -> Link:
        """Return where a pinned file is now. The lock names no server, so any mirror will do."""
        self.store.require_online(str(package.file))
        urls = filter(None, (Requirement(each).url for each in self.group.requirements))
        links = [link for link in map(Link.of_url, urls) if link.file == package.file]
        links = links or [
            each for each in self._index.links(package.name) if each.file == package.file
        ]
        if not links:
            remedy = f"Run `imagebuild lock --update pip`, or check the index: {self._index}."
            raise SourceError(f"cannot find the pinned file {package.file}", remedy=remedy)
        return max(links, key=lambda link: link.sha256 == package.sha256)

    def _fetched(self, link: Link) -> Path:
        """Return a link's file in the store."""
        if link not in self._sha256s:
            sha256 = link.sha256 or ""
            is_stored = re.fullmatch("[0-9a-f]{64}", sha256) and self.store.intact(sha256)
            self._sha256s[link] = sha256 if is_stored else self._download(link, link.sha256)
        return self.store.path_of(self._sha256s[link])

    def _download(self, link: Link, wanted: str | None) -> str:
        self.store.emit(Noted(f"{self.group.name}: fetching {link.file}"))
        with scratch_folder(self.store.home) as scratch:
            file = scratch / "package"
            self._index.download(link.url, file)
            found = disk.sha256(file)
            if wanted not in (None, found):
                raise SourceError(
                    f"{link.file} has sha256 {found}, and should have {wanted}",
                    remedy="If you trust it, run `imagebuild lock --update pip`.",
                )
            self.store.move_in(file, found)
        return found

    def _stored(self, package: PinnedPackage, sha256: str) -> Path:
        def get() -> Path:
            return self.store.path_of(self._download(self._find(package), sha256))

        return self.store.once(sha256, str(package.file), lambda: self.store.intact(sha256), get)
