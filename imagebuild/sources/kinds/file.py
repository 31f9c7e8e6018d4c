"""`file`: an archive that the user supplies in a --source-dir."""

import shutil
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path, PurePath
from typing import Self

from imagebuild.errors import Problem, SourceError
from imagebuild.events import Warned
from imagebuild.host import disk
from imagebuild.sources.source import Archive, Supplied, WrittenSource
from imagebuild.sources.store import Store


@dataclass(frozen=True)
class PrivateFile(Archive):
    keys = ("file",)
    is_remote = False
    is_private = True

    name: str

    @classmethod
    def read(cls, written: WrittenSource) -> Self:
        return cls(written.filled("file"), sha256=written.values["sha256"])

    def __str__(self) -> str:
        return self.name

    def pin_if_quick(self, store: Store) -> str:
        return disk.sha256(self._find(store))

    def put_in(self, store: Store, wanted: str | None) -> str:
        return store.keep(partial(shutil.copyfile, self._find(store)), self.name, wanted)

    def listed(self, store: Store) -> list[str] | str:
        return _files_in_source_dirs(store) or "no --source-dir has any file"

    def supplied(self, name: str) -> Supplied:
        return Supplied(PurePath(self.name).name, "archive")

    def _find(self, store: Store) -> Path:
        for folder in store.source_dirs:
            if (folder / self.name).is_file():
                return folder / self.name
        searched = [
            str(folder) if folder.is_dir() else f"{folder} (no such directory)"
            for folder in store.source_dirs
        ]
        remedy = "Name the directory that has it with --source-dir or IMAGEBUILD_SOURCE_DIR."
        if alike := get_close_matches(self.name, _files_in_source_dirs(store), cutoff=0.8):
            remedy = f"Put it there, or choose one that is there: {', '.join(sorted(alike))}."
        raise SourceError(
            f"cannot find {self.name}; searched: {', '.join(searched) or 'no --source-dir'}",
            remedy=remedy,
        )


def _files_in_source_dirs(store: Store) -> list[str]:
    for folder in store.source_dirs:
        if not folder.is_dir():
            store.emit(Warned(Problem(f"{folder} is not a directory", "--source-dir")))
    return [path.name for folder in store.source_dirs for path in folder.glob("*")]
