"""Telling which component a source is, and naming that source in a recipe's words."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from imagebuild.importing.reading import variables
from imagebuild.importing.recognising import entries
from imagebuild.importing.recognising.entries import KnownEntry
from imagebuild.importing.recognising.fetching import file_name, repository_name
from imagebuild.importing.recognising.trees import Tree
from imagebuild.sources.git_ref import DEFAULT_BRANCH
from imagebuild.text.secrets import without_credentials

_TAG = re.compile(r"(?!release|stable|dev)([A-Za-z]+[-_])?v?\d+([.-]\d+)+(?!.*\.x$)[\w.+-]*|v\d+")


@dataclass(frozen=True)
class FoundSource:
    entry: KnownEntry
    release: str
    """Its version, tag, branch or commit."""
    keys: dict[str, str]
    """The recipe's keys that name it. A `file` is a path in the build context."""
    options: dict[str, str] = field(default_factory=dict)
    bundle: str | None = None
    """Where the build context has the private archive that the entry names."""


def identify(tree: Tree, known: Sequence[KnownEntry]) -> FoundSource | None:
    """Return the catalogue's component that a tree holds, or None if it holds another program."""
    if tree.repository:
        return _of_repository(tree, variables.shown(without_credentials(tree.repository)), known)
    for entry in known if tree.archive else ():
        if version := entry.version_in_archive(variables.shown(tree.origin)):
            return _of_archive(tree, entry, version)
    return None


def _of_repository(tree: Tree, url: str, known: Sequence[KnownEntry]) -> FoundSource | None:
    keys = {"git": url}
    entry = entries.called(known, repository_name(url))
    if entry is None and tree.builds:
        # In a repository of many projects, the folder that is built names the component.
        folders = posixpath.relpath(tree.builds[0][1].source or "/", tree.root).split("/")
        if len(folders) > 1 and (entry := entries.called(known, folders[1])):
            keys["subdir"] = "/".join(folders[:2]) if folders[0] == "projects" else ""
    if entry is None or keys.get("subdir") == "":
        return None
    if _normalised(url) == _normalised(entry.spec.git or ""):
        del keys["git"]
    kind, ref = _kind_of(tree.ref or DEFAULT_BRANCH, entry)
    return FoundSource(entry, ref, {**keys, kind: ref})


def _kind_of(ref: str, entry: KnownEntry) -> tuple[str, str]:
    """Tell a tag from a branch by its name, since git takes either in the same place."""
    if stated := re.fullmatch(r"(?:refs/)?(tags|heads|origin|remotes/origin)/(.+)", ref):
        return "tag" if stated[1] == "tags" else "branch", stated[2]
    if re.fullmatch(r"[0-9a-fA-F]{7,40}", ref):
        return "commit", ref.lower()
    return "tag" if ref in entry.spec.naming.same_as or _TAG.fullmatch(ref) else "branch", ref


def _of_archive(tree: Tree, entry: KnownEntry, version: str) -> FoundSource:
    keys = {"version": version}
    origin = without_credentials(tree.origin)
    checksum = {"sha256": tree.sha256.removeprefix("sha256:")} if tree.sha256 else {}
    for key, pattern, options in entry.archives():
        if key == "url" and _may_be(origin, pattern, version):
            return FoundSource(entry, version, keys | checksum, options)
        if key == "file" and entries.version_by(pattern, file_name(origin)):
            if "://" in origin:
                return FoundSource(entry, version, keys | {"url": origin} | checksum, options)
            return FoundSource(entry, version, keys | checksum, options, origin.lstrip("/"))
    place = {"url": _as_template(origin, version)} if "://" in origin else {"file": origin}
    return FoundSource(entry, version, keys | place | checksum)


def _as_template(url: str, version: str) -> str:
    """Put {version} and {series} into a URL's path, so that `bump` changes what is fetched."""
    server, path = map(str, re.findall(r"(?s)(.*?://[^/]*)(.*)", url)[0])
    series = ".".join(version.split(".")[:2])
    path = re.sub(rf"(?<![\d.]){re.escape(version)}(?!\d)", "{version}", path)
    return server + re.sub(rf"(?<![\d.]){re.escape(series)}(?=/)", "{series}", path)


def _may_be(url: str, pattern: str, version: str) -> bool:
    """Return whether a template gives `url`, whose series may be the output of a command."""
    series = ".".join(version.split(".")[:2])
    filled = pattern.replace("{version}", version).replace("{series}", series)
    return re.sub(r"\0\$\(.*?\0", series, url).lower() == filled.lower()


def _normalised(url: str) -> str:
    return url.lower().rstrip("/").removesuffix(".git")
