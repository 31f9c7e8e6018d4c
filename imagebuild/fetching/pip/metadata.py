"""Reading what a wheel or a source archive requires. None of its code is run."""

import tarfile
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from email import message_from_bytes
from importlib.metadata import PathDistribution
from pathlib import Path, PurePosixPath

from imagebuild.errors import SourceError

_DEFAULT_BUILD_REQUIRES = ("setuptools", "wheel")
_MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Metadata:
    requires: tuple[str, ...]
    requires_python: str | None


def parse(content: bytes) -> Metadata:
    """Read a METADATA file."""
    headers = message_from_bytes(content)
    return Metadata(tuple(headers.get_all("Requires-Dist", ())), headers["Requires-Python"])


def of_file(path: Path, name: str) -> Metadata:
    """Read the wheel or source archive at `path`, whose file name on its index is `name`."""
    try:
        return _of_wheel(path) if name.endswith(".whl") else _of_source_archive(path)
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, KeyError, ValueError):
        raise SourceError(f"{name} is damaged, or is not a Python package") from None


def _of_wheel(path: Path) -> Metadata:
    with zipfile.ZipFile(path) as wheel:
        [name] = (
            each
            for each in wheel.namelist()
            if each.count("/") == 1 and each.endswith(".dist-info/METADATA")
        )
        with wheel.open(name) as file:
            return parse(file.read(_MAX_BYTES))


def _of_source_archive(path: Path) -> Metadata:
    """Return what the archive states that it needs to run, and also to be built."""
    files = _described_by(path)
    stated = parse(files["PKG-INFO"])
    requires = stated.requires or _from_requires_txt(files.get("requires.txt", b""))
    project = tomllib.loads(files.get("pyproject.toml", b"").decode())
    to_build = project.get("build-system", {}).get("requires", _DEFAULT_BUILD_REQUIRES)
    return Metadata((*requires, *to_build), stated.requires_python)


def _described_by(path: Path) -> dict[str, bytes]:
    """Return the files in which a source archive describes itself, by their names."""
    files = {}
    with tarfile.open(path) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            inner = PurePosixPath(*PurePosixPath(member.name).parts[1:])
            is_wanted = str(inner) in ("PKG-INFO", "pyproject.toml") or (
                inner.match("*.egg-info/requires.txt") and len(inner.parts) <= 3
            )
            if is_wanted and (file := archive.extractfile(member)):
                files[inner.name] = file.read(_MAX_BYTES)
    return files


def _from_requires_txt(content: bytes) -> tuple[str, ...]:
    """Read the list that older setuptools wrote in place of Requires-Dist."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "PKG-INFO").write_text("Name: any\n")
        Path(folder, "requires.txt").write_bytes(content)
        return tuple(PathDistribution(Path(folder)).requires or ())
