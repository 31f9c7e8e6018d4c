"""Lock files: one sorted line for each pin, so that they read and merge well."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import yaml

from imagebuild.errors import ImagebuildError, RecipeError, SourceError
from imagebuild.host import disk
from imagebuild.pin_types import Lock, PinKey, Section
from imagebuild.recipe.loading import documents
from imagebuild.recipe.loading.files import Files, read_text
from imagebuild.recipe.loading.project import Project, Recipe, require_known_format

_HEADER = "# What the recipe's names stood for. To move a pin, run `imagebuild lock --update`.\n"
_PINS: dict[Section, str] = {
    "archives": r"[0-9a-f]{64}",
    "commits": r"[0-9a-f]{40}",
    "images": r"sha256:[0-9a-f]{64}",
}

KEPT = "pins.lock"
_KEPT_HEADER = (
    "# What a refreshed build was made from. To repeat it, give this to `build --pins`.\n"
)
_KEPT_PINS: dict[Section, str] = {**_PINS, "packages": r"([\w.+:-]+=[\w.+:~-]+( |$))+"}


@dataclass(frozen=True)
class LockFile:
    project: Project
    recipe: Recipe
    writable: bool = True

    @property
    def path(self) -> Path:
        return self._own_path(self.recipe.path)

    def read(self) -> Lock:
        return {**self._inherited(shipped=True), **self.own()}

    def own(self) -> Lock:
        return parse(self.project.files, self.path)

    def holder(self, request: PinKey) -> str:
        having = (
            p
            for p in self.recipe.lineage
            if request in parse(self.project.files, self._own_path(p))
        )
        return next(having, self.recipe.path).stem

    def stale(self) -> list[PinKey]:
        return sorted(self.own().keys() - self._wanted)

    def record(self, pins: Lock) -> None:
        if self.writable and self.with_pins(pins) is not None:
            with disk.exclusively(self.path):
                if (content := self._up_to_date().with_pins(pins)) is not None:
                    disk.write(self.path, content)

    def _up_to_date(self) -> "LockFile":
        """Load the recipe again, so that the pins of a bump since then are not taken as stale."""
        project = self.project.seen_through(self.project.files)
        try:
            return replace(self, project=project, recipe=project.load(self.recipe.path))
        except ImagebuildError:  # someone is in the middle of editing it
            return self

    def with_pins(self, pins: Lock) -> bytes | None:
        """The file with `pins` in it and stale ones out, or None if it is that already.

        What a shipped lock gave is copied in: an upgrade of imagebuild must not move a pin.
        """
        own, inherited = self.own(), self._inherited(shipped=False)
        kept = {
            request: pin
            for request, pin in {**self.read(), **pins}.items()
            if request in self._wanted and (request in own or inherited.get(request) != pin)
        }
        return None if kept == own else render(kept)

    @cached_property
    def _wanted(self) -> frozenset[PinKey]:
        """What any variant asks for, also when only one of them was loaded."""
        stacks = self.project.load(self.recipe.path).stacks
        return frozenset(request for stack in stacks for request in stack.requests)

    def _inherited(self, *, shipped: bool) -> Lock:
        pins: dict[PinKey, str] = {}
        for recipe in reversed(self.recipe.lineage):
            if shipped and self.project.is_shipped(recipe):
                pins |= parse(self.project.files, recipe.with_suffix(".lock"))
            if self._own_path(recipe) != self.path:
                pins |= parse(self.project.files, self._own_path(recipe))
        return pins

    def _own_path(self, recipe: Path) -> Path:
        folder = self.project.folder if self.project.is_shipped(recipe) else recipe.parent
        return folder / f"{recipe.stem}.lock"


@dataclass(frozen=True)
class KeptPins:
    """The pins of a refreshed build. They stand in for the recipe's lock, and never change."""

    project: Project
    path: Path

    def read(self) -> Lock:
        if not self.project.files.is_file(self.path):
            remedy = f"Give --pins the evidence folder of a `build --refresh`, or its {KEPT}."
            raise SourceError("no pins were kept here", where=self.path, remedy=remedy)
        return parse(self.project.files, self.path, _KEPT_PINS)

    def holder(self, request: PinKey) -> str:
        return self.path.parent.name

    def stale(self) -> list[PinKey]:
        return []

    def record(self, pins: Lock) -> None:
        pass


def keep(pins: Lock, folder: Path) -> None:
    disk.write(folder / KEPT, render(pins, _KEPT_HEADER))


def render(lock: Lock, header: str = _HEADER) -> bytes:
    text = f"{header}schema: 1\n"
    for section in sorted({request.section for request in lock}):
        text += f"\n{section}:\n"
        for request in sorted(request for request in lock if request.section == section):
            text += f"  {_key(request.subject)}: {lock[request]}\n"
    return text.encode()


def _key(subject: str) -> str:
    is_plain = re.fullmatch(r"[\w./][\w./@+:-]*[\w/]( [\w./@+-]+)*", subject, re.ASCII)
    key = (
        subject if is_plain else yaml.safe_dump(subject, default_style='"', width=math.inf).rstrip()
    )
    return key if len(key.encode()) < 1000 else f"? {key}\n  "  # YAML's limit for a plain key


def parse(files: Files, path: Path, sections: Mapping[Section, str] = _PINS) -> Lock:
    if not files.is_file(path):
        return {}
    remedy = "Restore it from git, or delete it and run `imagebuild lock`."
    try:
        document = documents.read(read_text(files, path))
        require_known_format(document, "lock")
    except RecipeError as error:
        raise SourceError.of(error.problems) from None
    if document.data and not document.get("schema"):
        raise SourceError("this is not a lock: it has no `schema`", where=path, remedy=remedy)
    pins = {}
    for section, listed in document.without(["schema"]).entries.items():
        known = next((each for each in sections if each == section), None)
        if known is None or isinstance(listed.data, str | tuple):
            raise SourceError(
                f"a lock has no '{section}' like this", where=listed.origin, remedy=remedy
            )
        for subject, pin in listed.entries.items():
            text = (pin.text or "") if known == "packages" else (pin.text or "").lower()
            if not re.fullmatch(sections[known], text):
                raise SourceError(
                    f"the pin of {subject} is damaged", where=pin.origin, remedy=remedy
                )
            pins[PinKey(known, subject)] = text
    return pins
