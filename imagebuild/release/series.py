"""Notes that are added one by one under tags, and found even if the list of tags is out of date.

Each note has two tags. `PREFIX-NUMBER-LABEL` is its own, so no other writer can take it, but only a
list shows it, and Quay caches its lists for two minutes. `PREFIX-NUMBER` can be asked for by name,
so a reader goes on from the highest number in the list. If two writers take a number at the same
moment, one of their notes is found only once the list shows it.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from imagebuild.host.parallel import for_each
from imagebuild.oci import notes
from imagebuild.oci.reference import Reference
from imagebuild.oci.refusals import ImmutableTag
from imagebuild.oci.registry import Registry

_NUMBER = re.compile(r"(\d{8})(?:-|$)")
_ENCLOSE_EVERY = 32


class Series:
    """The notes under one prefix. A note's name is its own tag without that prefix."""

    def __init__(self, registry: Registry, repository: Reference, prefix: str) -> None:
        self._registry = registry
        self._repository = repository
        self._prefix = prefix
        self._list = registry.tag_list(repository)
        self._texts: dict[str, str] = {}

    def names(self, *, with_enclosed: bool = False) -> list[str]:
        """Return the names, oldest first if they have numbers.

        `with_enclosed` also fetches the newest copies that `add` has enclosed, so that most
        notes need no request of their own.
        """
        last = self._last_number()
        if with_enclosed and last >= _ENCLOSE_EVERY:
            holder = self._tag(f"{last - last % _ENCLOSE_EVERY:08}")
            self._texts |= notes.read_enclosed(self._registry, holder)
        known = {*self._known(), *self._texts}
        numbers = {each for each in known if each.isdigit()}
        names = known - numbers
        unnamed = numbers - {name.partition("-")[0] for name in names}
        return sorted({*names, *filter(None, for_each(self._name_of, unnamed))})

    def read(self, name: str) -> str | None:
        """Return a note, or None if there is none. A damaged one is empty."""
        if text := self._texts.get(name):
            return text
        note = notes.read(self._registry, self._tag(name))
        return note.text if note else None

    def add(self, label: str, text: str, earlier: Callable[[], Mapping[str, str]] = dict) -> str:
        """Store a note under the next number, and return its name.

        Every so often, a note encloses the names of all before it, and the texts from `earlier`.
        """
        number = 0
        while True:
            number = max(number, self._last_number()) + 1
            name = f"{number:08}-{label}"
            enclosed = {}
            if number % _ENCLOSE_EVERY == 0:
                enclosed = {**dict.fromkeys(self.names(with_enclosed=True), ""), **earlier()}
            note = notes.Note(text, title=self._prefix + name)
            manifest = notes.manifest(self._registry, self._repository, note, enclosed)
            # The number goes first, since readers could not get past one that was left out.
            with suppress(ImmutableTag):
                if not self._exists(number):
                    self._registry.put_manifest(manifest, self._tag(f"{number:08}"))
                    break
        self._registry.put_manifest(manifest, self._tag(name))
        self._list.add(f"{self._prefix}{number:08}", note.title)
        return name

    def add_unnumbered(self, name: str, text: str) -> None:
        """Store a note whose name readers can work out from another note."""
        notes.write(self._registry, self._tag(name), text)
        self._list.add(self._prefix + name)

    def has_listed(self, label: str) -> bool:
        """Tell whether a note with this label is in the list, or was added since."""
        return any(label_of(name) == label for name in self._known())

    def _last_number(self) -> int:
        """Return the highest number in use, and add those that the list lacks to it."""
        found = filter(None, map(_NUMBER.match, self._known()))
        listed = last = max((int(each[1]) for each in found), default=0)
        step = 1
        while self._exists(last + step):
            last, step = last + step, step * 2
        while step := step // 2:
            if self._exists(last + step):
                last += step
        self._list.add(*(f"{self._prefix}{number:08}" for number in range(listed + 1, last + 1)))
        return last

    def _name_of(self, number: str) -> str | None:
        note = notes.read(self._registry, self._tag(number))
        if note is None:
            return None  # A registry whose disk was full lists a tag that it failed to store.
        name = note.title.removeprefix(self._prefix) or number
        self._texts[name] = note.text
        return name

    def _known(self) -> list[str]:
        return [tag.removeprefix(self._prefix) for tag in self._list.starting_with(self._prefix)]

    def _exists(self, number: int) -> bool:
        return self._registry.digest(self._tag(f"{number:08}")) is not None

    def _tag(self, name: str) -> Reference:
        return self._repository.tagged(self._prefix + name)


def label_of(name: str) -> str:
    """Return a note's name without its number."""
    return name[9:] if _NUMBER.match(name) else name
