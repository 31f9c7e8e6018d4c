"""The results of a bisection so far, kept on disk so that it can resume."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from imagebuild.errors import Problem
from imagebuild.events import Emit, Warned
from imagebuild.host import disk
from imagebuild.results.bisection import Reading

_FORMAT = TypeAdapter(dict[str, Reading])


@dataclass(frozen=True)
class Journal:
    """Readings by key. A key hashes all that the reading depends on, so none can be stale."""

    path: Path
    readings: dict[str, Reading]
    resumed: frozenset[str] = frozenset()
    """The keys that an earlier run has left."""

    @classmethod
    def open(cls, path: Path, emit: Emit) -> "Journal":
        try:
            readings = _FORMAT.validate_json(path.read_bytes())
            return cls(path, readings, frozenset(readings))
        except FileNotFoundError:
            pass
        except ValidationError:
            message = "the saved results are damaged, so the search starts again"
            emit(Warned(Problem(message, str(path))))
        return cls(path, {})

    def add(self, key: str, reading: Reading) -> None:
        self.readings[key] = reading
        disk.write(self.path, _FORMAT.dump_json(self.readings))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
