"""The questions that try a plugin in the company of what may host it.

Nothing records who opens a plugin. So a host is a program that the recipe added, one of its
libraries or plugins, or what the plugin's path is named after, as librccl-net.so is.
"""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from posixpath import basename, dirname

from imagebuild.checks.image import loading, places
from imagebuild.checks.image.loading import LoadedFile
from imagebuild.checks.image.survey import Survey

Question = tuple[str, ...]
"""A line for survey-loader.sh."""

_AT_ONCE = 40
_NO_NAMES = {"usr", "opt", "local", "linux", "gnu", "site", "dist", "packages", "cpython", "abi"}
_ALSO = {"nccl": ["rccl"], "mca": ["mpi", "open-pal", "open-rte", "pmix", "prrte", "oshmem"]}
_ANY_PROGRAM = "/bin/true"


def search(plugins: Sequence[LoadedFile], survey: Survey) -> Iterator[Question]:
    """Ask where the image has the plugins' namesakes, and the libraries that they did not find."""
    wildcards = {each for plugin in plugins for each in _wildcards(plugin)}
    wildcards.update(glob.escape(name) for plugin in plugins for name in plugin.missing)
    return (("find", each) for each in sorted(wildcards))


def in_likely_hosts(plugins: Sequence[LoadedFile], survey: Survey) -> Iterator[Question]:
    """Ask the few questions that settle most plugins."""
    yield from _among_plugins(plugins, survey)
    yield from _in_named_programs(plugins, survey)


def _among_plugins(plugins: Sequence[LoadedFile], survey: Survey) -> Iterator[Question]:
    """Ask about an installation's plugins together. Open MPI 4 has a host, PMIx, in a plugin."""
    together = defaultdict(list)
    for each in loading.of_survey(survey):
        is_sound = each.alone.form == "library" and each.alone.status == 0
        if is_sound and not (each.is_for_python or places.is_public(each.path, survey)):
            together[_installation(each.path)].append(each.path)
    for installation, hosts in together.items():
        if wanting := [each.path for each in plugins if _installation(each.path) == installation]:
            yield "load", _ANY_PROGRAM, " ".join(dict.fromkeys([*hosts, *wanting]))


def _installation(path: str) -> str:
    """Return the folder that has the file in its lib, or else the file's own."""
    return re.split(r"/lib(?:64)?/", f"{dirname(path)}/")[0]


def _in_named_programs(plugins: Sequence[LoadedFile], survey: Survey) -> Iterator[Question]:
    programs = [each for each in survey.paths["found"] if basename(dirname(each)).endswith("bin")]
    pairs = []
    for plugin in plugins:
        hosts = [
            each
            for each in _named(plugin, programs)
            if re.fullmatch(r"[a-z]+[\d.]*", basename(each))
        ]
        pairs += [(host, plugin) for host in hosts or [_ANY_PROGRAM]]
    return _in_programs(pairs, survey)


def in_other_hosts(plugins: Sequence[LoadedFile], survey: Survey) -> Iterator[Question]:
    """Ask about the plugins beside libraries, and in the programs that the recipe added."""
    added = loading.of_survey(survey)
    our_stems = set(map(places.stem, survey.ours))
    # The base's copy of one of our libraries is no host, though it may have the symbol.
    found = [
        each
        for each in survey.paths["found"]
        if places.is_shared_object(each) and places.stem(each) not in our_stems
    ]
    libraries = [each.path for each in added if basename(each.path).startswith("lib")]
    for plugin in plugins:
        hosts = _named(plugin, [*libraries, *found])
        if not places.is_public(plugin.path, survey):
            near = (dirname(plugin.path), dirname(dirname(plugin.path)))
            hosts += [
                each
                for each in libraries
                if dirname(each) in near
                or (places.is_public(each, survey) and not plugin.is_for_python)
            ]
        others = [each for each in hosts if places.stem(each) != places.stem(plugin.path)]
        if others:
            preloads = " ".join(dict.fromkeys([plugin.path, *others]))
            yield "load", _ANY_PROGRAM, preloads, _folders(plugin, survey)

    programs = [each.path for each in added if each.is_program]
    native = [
        each
        for each in plugins
        if not (each.is_for_python or places.is_packaged_plugin(each.path, survey))
    ]
    yield from _in_programs(((host, each) for host in programs for each in native), survey)


def _in_programs(pairs: Iterable[tuple[str, LoadedFile]], survey: Survey) -> Iterator[Question]:
    """Ask about each plugin in a program, many at once."""
    folders: dict[str, str] = {}
    together = defaultdict(list)
    for program, plugin in pairs:
        if plugin.path not in folders:
            folders[plugin.path] = _folders(plugin, survey)
        together[program, folders[plugin.path]].append(plugin.path)
    for (program, search_path), paths in together.items():
        for first in range(0, len(paths), _AT_ONCE):
            yield "load", program, " ".join(paths[first : first + _AT_ONCE]), search_path


def _folders(plugin: LoadedFile, survey: Survey) -> str:
    """Return the folders of the missing libraries that a host would have loaded by their paths.

    An extension of PyTorch, for one, has no path to libtorch or to HIP: `import torch` comes first.
    """
    folders = set()
    for path in survey.paths["found"]:
        if basename(path) not in plugin.alone.missing or places.is_unused(path, survey):
            continue
        if plugin.is_for_python and (plugin.is_for_torch or places.is_in_python(path)):
            folders.add(dirname(path))
        elif not places.in_a_prefix(plugin.path, survey):
            is_near = places.is_under(path, [dirname(plugin.path)])
            if is_near and not places.is_public(plugin.path, survey):
                folders.add(dirname(path))
    return ":".join(sorted(folders))


def _named(plugin: LoadedFile, paths: Iterable[str]) -> list[str]:
    wildcards = _wildcards(plugin)
    return [path for path in paths if any(fnmatchcase(basename(path), each) for each in wildcards)]


def _wildcards(plugin: LoadedFile) -> list[str]:
    """Return wildcards for the file names of the programs and libraries that it is named after."""
    words = {each.removeprefix("lib") for each in re.findall("[a-z]+", plugin.path.lower())}
    names = {each for each in words if len(each) > 2} - _NO_NAMES
    names.update(other for word in words for other in _ALSO.get(word, ()))
    if plugin.is_for_python:
        return ["python", "python[0-9]*", "libtorch_python.so", *(f"lib{n}.so*" for n in names)]
    return [each for name in names for each in (name, f"{name}[0-9]*", f"lib{name}.so*")]
