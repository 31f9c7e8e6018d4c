"""Making a component of a source, with the Dockerfile's own commands as its build."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jinja2 import TemplateError

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, before, is_within
from imagebuild.importing.recognising import effects, fetching, flags, folders, following, patches
from imagebuild.importing.recognising.component import (
    HOLDS_TARGETS,
    FoundComponent,
    NotRecognisedError,
)
from imagebuild.importing.recognising.sources import FoundSource
from imagebuild.importing.recognising.trees import Tree

_WITHOUT_HISTORY = ("apply", "am", "add", "commit", "config", "describe", "diff", "rev-parse")
"""The git commands that work in a checkout of one commit."""


def match(
    tree: Tree, source: FoundSource, actions: Sequence[Action], context: Path
) -> FoundComponent:
    """Return the component that a tree builds. Raise NotRecognisedError if it must be kept."""
    if not variables.is_known(tree.ref or "", source.release, *source.keys.values()):
        raise NotRecognisedError("its source depends on a value that only a build could tell")
    if not tree.builds:
        raise NotRecognisedError("no command that imagebuild knows builds it")
    if tree.later and all(command.only_configures for _, command in tree.builds):
        raise NotRecognisedError(f"other commands come before line {tree.later[0].lines[0]}")
    end = tree.commands[-1]
    component = FoundComponent(source, tree.start, end, [*tree.understood, *tree.commands])
    component.root = tree.root
    _require_own_inputs(tree, end)
    scripts = source.entry.spec.recognise.scripts
    if any(scripts[each.tool].options for _, each in tree.builds if each.tool in scripts):
        return _by_its_entry(component, tree)

    component.commands = list(tree.commands)
    component.builds = [action for action, _ in tree.builds]
    try:
        component.flags = flags.read(source.entry, tree.builds, source.release)
    except TemplateError as error:
        raise NotRecognisedError(f"its build script does not render: {error}") from None
    patches.take(component, actions, context)
    _require_repeatable(component, tree)
    folders.place(component, tree, actions)
    _take_folders_made(component, tree)
    return component


def _require_own_inputs(tree: Tree, end: Action) -> None:
    history = [*before(end), end]
    for action in tree.commands:
        if action not in history:
            raise NotRecognisedError("it is built in more than one stage")
        mounts = following.mounts_inputs(action)
        only_has_archive = len(mounts) == 1 and action.instruction is tree.start.instruction
        if mounts and not (only_has_archive and tree.start.program == "tar"):
            raise NotRecognisedError(f"its build on line {action.lines[0]} has a mount")


def _require_repeatable(component: FoundComponent, tree: Tree) -> None:
    """Refuse a build that would go otherwise in a stage of its own."""
    if flags.PACKAGES in component.flags.given:
        raise NotRecognisedError("its build script installs system packages")
    history = before(component.end)
    for action in tree.later:
        is_patch = action.keyword == "COPY" and re.search(r"patch|\.diff$", action.words[0])
        is_harmless = action in component.actions or is_patch or action.program == "rm"
        if action in history and not is_harmless:
            raise NotRecognisedError(f"line {action.lines[0]} takes part in its build")
    for action in component.commands:
        line, git = action.lines[0], fetching.git(action)
        if git and git.command not in _WITHOUT_HISTORY:
            raise NotRecognisedError(
                f"`git {git.command}` on line {line} needs more than one commit"
            )
        if not re.fullmatch(r"[a-z_][\w-]*", action.state.user or "") and not action.state.is_root:
            raise NotRecognisedError(f"line {line} runs as a user who has no name")
        unknown = variables.names_in(action.filled + " ".join(action.assignments.values()))
        if name := next(filter(HOLDS_TARGETS.search, sorted(unknown)), None):
            raise NotRecognisedError(f"line {line} takes {name} from the base")


def _by_its_entry(component: FoundComponent, tree: Tree) -> FoundComponent:
    """Return a component whose entry installs the vendor's packages that the Dockerfile does."""
    source = component.source
    for action, command in tree.builds:
        script = source.entry.spec.recognise.scripts.get(command.tool)
        if script is None or any(flags.meaning(f, script.flags) is None for f in command.flags):
            raise NotRecognisedError(f"the catalogue has nothing like line {action.lines[0]}")
        source = replace(source, options=source.options | script.options)
    built = [action for action, _ in tree.builds]
    for action in (*tree.commands, *tree.later):
        # The entry unpacks a bundle's inner archives too.
        is_usual = fetching.unpacking(action) or action.program in ("ldconfig", "chmod", "mkdir")
        if action not in built and not is_usual:
            raise NotRecognisedError(f"line {action.lines[0]} uses its files too")
    return replace(component, source=source, actions=[*component.actions, *tree.removals])


def _take_folders_made(component: FoundComponent, tree: Tree) -> None:
    """Give a component each `mkdir` that serves only it, so that no step has to come before it."""
    history = before(component.end)
    others = [action for action in history if action not in component.actions]
    root = tree.placed or "/"
    own = [root, *tree.build_folders, *([component.prefix or ""] * component.has_own_prefix)]
    for action in (each for each in others if each.program == "mkdir"):
        paths = [action.path(word) for word in action.operands]
        around = [posixpath.dirname(root)] if action.instruction is tree.start.instruction else []
        is_own = all(path in around or any(is_within(path, f) for f in own) for path in paths)
        users = others[others.index(action) + 1 :]
        if not is_own or any(effects.uses(each, path) for each in users for path in paths):
            continue
        if not any(is_within(root, path) for path in paths) or "-p" in action.words:
            component.commands += [] if paths in ([root], around) else [action]
        elif len(paths) > 1:
            continue
        component.actions.append(action)
    component.commands.sort(key=[*history, component.end].index)
