"""What each kind of source says about itself. Only the methods that get a store do any I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from imagebuild.errors import RecipeError
from imagebuild.pin_types import PinKey
from imagebuild.sources import archives, trees
from imagebuild.sources.store import Store

UNPINNED = "unpinned"
"""What _fetch.sh takes in place of a sha256 that the lock does not hold."""


@dataclass(frozen=True)
class WrittenSource:
    """A component as its recipe gives it. Each function first takes the key that it is about."""

    name: str
    values: Mapping[str, Any]
    fill: Callable[[str, str], str]
    """Fills the version into a text."""
    path_to: Callable[[str, str], Path]
    """Finds a path from the file that has the key."""
    error: Callable[[str, str, str], RecipeError]
    """Makes an error at the key's line, from a message and a remedy."""
    local: Callable[[Path], "Source"]
    """Makes a source of a path in the project."""

    def filled(self, key: str) -> str:
        return self.fill(key, self.values[key])


@dataclass(frozen=True)
class Supplied:
    """What the user has to put in private/, beside a standalone Dockerfile."""

    name: str
    copied_to: str
    """Its name beside _fetch.sh."""
    hint: str | None = None
    """Where to get it."""


@dataclass(frozen=True)
class Fetch:
    """How a standalone Dockerfile gets a source: the method of _fetch.sh, and its arguments."""

    method: str
    arguments: tuple[str, ...]
    supplied: Supplied | None = None


class Source(ABC):
    """Where a component's code comes from. Its methods that get a store raise SourceError."""

    keys: ClassVar[tuple[str, ...]]
    """The recipe's keys that choose this kind. A component has at most one, of all kinds."""
    other_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that go with those."""
    is_remote: ClassVar[bool] = True
    is_private: ClassVar[bool] = False
    """Whether what is built from it is kept from a public cache, unless it says `public`."""

    @classmethod
    @abstractmethod
    def read(cls, written: WrittenSource) -> "Source":
        """Return the source that a recipe gives. Raise RecipeError if its keys do not fit."""

    @classmethod
    def address_key(cls) -> str:
        """Return the recipe's key that says where the source is."""
        return cls.keys[0]

    @abstractmethod
    def pin(self, store: Store) -> str:
        """Return its current pin: a sha256 or a commit id."""

    def pin_if_quick(self, store: Store) -> str | None:
        """Return its current pin if one quick attempt can find it. This may raise Transient."""
        return None

    @abstractmethod
    def unpack(self, store: Store, pin: str, subdir: str | None, root: Path, name: str) -> Path:
        """Put a verified copy under `root`, and return its top. `name` is the component's."""

    @property
    def is_export(self) -> bool:
        """Whether it may hold pointers in place of the files that its makers keep in Git LFS."""
        return True

    def listed(self, store: Store) -> list[str] | str | None:
        """Return upstream's values for its key, which name the versions, or why there are none.

        With None, the versions are the tags of the component's `git`.
        """
        return None

    @property
    def noun(self) -> str:
        """What `outdated` says has moved, if upstream has another pin for it."""
        return "file"

    @property
    def is_meant_to_move(self) -> bool:
        """Whether another pin is an update, which `--refresh` follows."""
        return False

    def in_key(self, pin: str) -> dict[str, str]:
        """Return what the key of its compile covers, by the name that a plan gives it."""
        return {"source": pin}

    def in_manifest(self, pin: str | None) -> dict[str, str | None]:
        """Return its part of the manifest. The SBOM, the provenance and `diff` read it there."""
        return {"sha256": pin}

    @property
    def uri(self) -> str | None:
        """Where the provenance says that it came from, if that means anything on another host."""
        return None


class Lockable(Source):
    """A source whose pin goes in the lock, and whose content is kept in the store."""

    @property
    @abstractmethod
    def request(self) -> PinKey:
        """Its key in the lock, which holds no credentials."""

    @property
    @abstractmethod
    def stated_pin(self) -> str | None:
        """The pin that the recipe itself gives, if any."""

    @abstractmethod
    def fetch(self, store: Store, pin: str, subdir: str | None) -> Path:
        """Return its file in the store, and fetch that first if it is missing or damaged."""

    @abstractmethod
    def standalone(self, name: str, home: str, pin: str | None) -> Fetch:
        """Return how a Dockerfile gets it for the component `name`, with _fetch.sh in `home`."""


@dataclass(frozen=True)
class Archive(Lockable):
    """One file that is pinned by its sha256. Most new kinds are one of these.

    Its text is its name in the lock and in messages, so that must hold no secret.
    """

    other_keys: ClassVar[tuple[str, ...]] = ("sha256",)

    sha256: str | None = field(default=None, kw_only=True)

    @abstractmethod
    def put_in(self, store: Store, wanted: str | None) -> str:
        """Get the file, give it to `store.keep`, and return its sha256."""

    @property
    def request(self) -> PinKey:
        return PinKey("archives", str(self))

    @property
    def stated_pin(self) -> str | None:
        return self.sha256

    def pin(self, store: Store) -> str:
        return self.put_in(store, None)

    def fetch(self, store: Store, pin: str, subdir: str | None) -> Path:
        def get() -> Path:
            return store.path_of(self.put_in(store, pin))

        return store.once(pin, str(self), lambda: store.intact(pin), get)

    def unpack(self, store: Store, pin: str, subdir: str | None, root: Path, name: str) -> Path:
        trees.unpack_verified(self.fetch(store, pin, subdir), pin, root, name)
        return archives.top_of(root)

    def standalone(self, name: str, home: str, pin: str | None) -> Fetch:
        return Fetch("archive", (pin or UNPINNED,), self.supplied(name))

    def supplied(self, name: str) -> Supplied:
        return Supplied(f"{name}.archive", "archive", f"from {self}")
