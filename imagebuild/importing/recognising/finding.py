"""Finding every catalogue component that a Dockerfile builds or installs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, before
from imagebuild.importing.reading.stages import Dockerfile
from imagebuild.importing.recognising import fetching, following, matching, packages, sources
from imagebuild.importing.recognising.component import FoundComponent, KeptError, NotRecognisedError
from imagebuild.importing.recognising.entries import KnownEntry
from imagebuild.importing.recognising.sources import FoundSource
from imagebuild.importing.recognising.trees import Tree


def components(
    file: Dockerfile, entries: Sequence[KnownEntry], context: Path, refused: Mapping[Action, str]
) -> list[FoundComponent]:
    """Return the components in the order of the file, without those that begin at `refused`.

    Raise KeptError for the first that has to be refused too. Its commands are then
    carried over, and so may need the source of another.
    """
    actions = file.actions
    found = [each for each in _from_apt(actions, entries) if each.start not in refused]
    for tree, source in list(_sources(actions, entries, refused))[::-1]:
        if tree.start not in refused:
            try:
                found.append(matching.match(tree, source, actions, context))
            except NotRecognisedError as error:
                raise KeptError(source.entry.name, tree.start, error) from None
    found.sort(key=lambda each: actions.index(each.end))
    for index, component in enumerate(found):
        if any(each.name == component.name for each in found[index + 1 :]):
            raise KeptError(component.name, component.start, "the Dockerfile installs it again")
    return found


def named_in(action: Action, entries: Sequence[KnownEntry]) -> Iterator[str]:
    """Yield the components whose repositories or archives a command names."""
    for url in re.findall(r"\w+://[^\s'\";]+", variables.shown(action.filled)):
        for entry in entries:
            is_repository = entry.spec.git and fetching.repository_name(url).lower() in entry.names
            if is_repository or entry.version_in_archive(url) or _apt_release(entry, url):
                yield entry.name


def _sources(
    actions: Sequence[Action], entries: Sequence[KnownEntry], refused: Mapping[Action, str]
) -> Iterator[tuple[Tree, FoundSource]]:
    """Yield the sources of components, the last first, so that each takes its own commands."""
    scripts = {name for entry in entries for name in entry.spec.recognise.scripts}
    taken: set[Action] = set()
    for index, start in reversed(list(enumerate(actions))):
        if not (
            start.program in ("git", "wget", "curl", "tar") or start.keyword in ("COPY", "ADD")
        ):
            continue
        rest = [each for each in actions[index + 1 :] if start.stage in each.stage.lineage]
        tree = following.follow(start, rest, scripts, taken) if start not in taken else None
        source = sources.identify(tree, entries) if tree else None
        if tree and source:
            own = source.entry.spec.recognise.scripts
            tree = following.follow(start, rest, own, taken) or tree
            if start not in refused:
                taken.update(tree.understood, tree.commands, tree.removals)
            yield tree, source


def _from_apt(actions: Sequence[Action], entries: Sequence[KnownEntry]) -> Iterator[FoundComponent]:
    """Yield the components that are installed from their makers' apt repositories."""
    for action in actions:
        arguments = packages.apt_arguments(action)
        if not arguments or arguments.operands[:1] != ["install"]:
            continue
        versions = dict(word.partition("=")[::2] for word in arguments.operands[1:])
        for entry in entries:
            route = entry.spec.recognise.apt
            own = [name for name in versions if name in route.packages]
            texts = (each.filled for each in reversed(before(action))) if own else ()
            if release := next(filter(None, (_apt_release(entry, text) for text in texts)), None):
                repository, version = release[0], release[1] or versions[own[0]]
                is_mirror = repository != entry.spec.options["repository"]
                options = route.options | ({"repository": repository} if is_mirror else {})
                source = FoundSource(entry, version, {"version": version}, options)
                # A command that installs other packages too is also carried over.
                replaced = [action] if len(own) == len(versions) else []
                if version and variables.is_known(version):
                    yield FoundComponent(source, action, action, replaced)


def _apt_release(entry: KnownEntry, text: str) -> tuple[str, str] | None:
    """Return the URL of the entry's apt repository in `text`, and the version after it, if any."""
    if not entry.spec.recognise.apt.packages:
        return None
    path = urlsplit(str(entry.spec.options.get("repository"))).path
    found = re.search(rf"(https?://[^\s'\"@\0]+{re.escape(path)})(?:/(\d[\w.-]*))?", text)
    return (found[1], found[2] or "") if found else None
