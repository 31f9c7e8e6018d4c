"""Where this machine's pip looks for packages."""

import configparser
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from platformdirs import site_config_dir, user_config_path
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from imagebuild.errors import SourceError
from imagebuild.recipe.pip import PipGroup


@dataclass(frozen=True)
class PipSettings:
    indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    """Folders or web pages with the files of any package."""
    cert: str | None
    trusted_hosts: tuple[str, ...]


def for_group(group: PipGroup) -> PipSettings:
    """Return the machine's settings. An index that the recipe names replaces all of its places."""
    values = _read()
    indexes = [values.get("index-url") or PYPI_SIMPLE_ENDPOINT]
    indexes += values.get("extra-index-url", "").split()
    find_links = values.get("find-links", "").split()
    if values.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        indexes = []
    if group.index:
        indexes, find_links = [group.index], []
    return PipSettings(
        (*indexes, *group.extra_indexes),
        tuple(find_links),
        values.get("cert"),
        tuple(values.get("trusted-host", "").split()),
    )


def _read() -> dict[str, str]:
    """Return the options of `pip install`, from its files and then from its variables."""
    parser = configparser.RawConfigParser(strict=False)
    for path in _files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError):  # The error may quote a password.
            remedy = "Correct it. `pip config list` says what is wrong."
            raise SourceError(
                "cannot read pip's configuration", where=path, remedy=remedy
            ) from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    options = [pair for section in sections for pair in section.items()]
    for name, text in os.environ.items():
        if name.startswith("PIP_") and text:
            options.append((name.removeprefix("PIP_").lower(), text))
    return {name.replace("_", "-"): text for name, text in options}


def _files() -> list[Path]:
    """Return pip's configuration files. Each overrides those before it."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    folders = [*map(Path, site_config_dir("pip", multipath=True).split(os.pathsep)), Path("/etc")]
    if not (named and Path(named).exists()):
        folders += [Path.home() / ".pip", user_config_path("pip")]
    files = [folder / "pip.conf" for folder in (*folders, Path(sys.prefix))]
    return [*files, Path(named)] if named else files
