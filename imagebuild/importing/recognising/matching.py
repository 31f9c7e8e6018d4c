"""Deciding whether the catalogue's entry would do all that a Dockerfile does with a source."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from jinja2 import TemplateError

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, before, is_within
from imagebuild.importing.recognising import edits, flags, prefixes
from imagebuild.importing.recognising.building import BuildCommand
from imagebuild.importing.recognising.component import Component, NotRecognisedError
from imagebuild.importing.recognising.entries import Entry, split_flag
from imagebuild.importing.recognising.sources import Source
from imagebuild.importing.recognising.trees import Tree

INSTALL = "install"
"""What `recognise.scripts` gives as the meaning of a flag that makes the script install."""

_MOUNT_OF_INPUTS = re.compile(r"--mount=(?!.*type=(cache|tmpfs|ssh))")
_READ_BY_BUILDS = re.compile(
    r"\w*FLAGS|CC|CXX|FC|LD|AR|LIBS|CPATH|PATH|CMAKE_\w+|HIP\w*|\w+_ROOT"
    r"|(LD_LIBRARY|LIBRARY|PKG_CONFIG|\w+_INCLUDE|ACLOCAL)_PATH"
)


@dataclass(frozen=True)
class Surroundings:
    actions: Sequence[Action]
    entries: Sequence[Entry]
    context: Path
    earlier: Sequence[Component]
    """The components that the Dockerfile builds before this one."""
    fetched: frozenset[str]
    """The names of all components that the Dockerfile fetches, recognised or not."""
    has_rocm: bool


def match(tree: Tree, source: Source, around: Surroundings) -> Component:
    """Return the component that a tree builds. Raise NotRecognisedError if it must be kept."""
    entry = source.entry
    if not variables.is_known(tree.ref or "", source.release, *source.keys.values()):
        raise NotRecognisedError("its source depends on a value that only a build could tell")
    if not tree.builds:
        raise NotRecognisedError("no command that imagebuild knows builds it")
    end = tree.builds[-1][0]
    _require_plain_builds(tree, end)

    commands = [_translated(command, action, entry) for action, command in tree.builds]
    for _, command in tree.builds:
        if script := entry.spec.recognise.scripts.get(command.tool):
            source = replace(source, options=source.options | script.options)
    _require_built_at_top(tree, source)
    component = Component(source, tree.start, end, list(tree.understood), root=tree.root)
    try:
        _sort_flags(component, tree, commands, around)
    except TemplateError as error:
        raise NotRecognisedError(f"its build script does not render: {error}") from None
    component.environment = _environment(component, tree)
    prefixes.choose(component, tree, any(each.installs for each in commands), around.earlier)
    edits.add(component, tree, around.actions, around.context)
    prefixes.require_source_not_missed(component, tree, around.actions)
    return component


def _require_plain_builds(tree: Tree, end: Action) -> None:
    history = [*before(end), end]
    for action, _ in tree.builds:
        if action not in history:
            raise NotRecognisedError("it is built in more than one stage")
        mounts = list(filter(_MOUNT_OF_INPUTS.match, action.instruction.flags))
        only_has_archive = len(mounts) == 1 and action.instruction is tree.start.instruction
        if mounts and not (only_has_archive and tree.start.program == "tar"):
            raise NotRecognisedError(f"its build on line {action.lines[0]} has a mount")
    if between := [action for action in tree.later if action in history]:
        raise NotRecognisedError(f"line {between[0].lines[0]} takes part in its build")


def _require_built_at_top(tree: Tree, source: Source) -> None:
    """Refuse a build of only one folder of the source."""
    first = tree.builds[0][1]
    top = "/".join(filter(None, (tree.root, source.keys.get("subdir"))))
    if first.source != top and first.tool not in source.entry.spec.recognise.scripts:
        raise NotRecognisedError("only a part of its source is built")


def _translated(command: BuildCommand, action: Action, entry: Entry) -> BuildCommand:
    """Return the command that a script of the source runs, such as cmake for an install.sh."""
    script = entry.spec.recognise.scripts.get(command.tool)
    if script is None:
        return command
    passed = list(script.args)
    own = _variables_of(action)
    for flag in (*(f"{name}={own[name]}" for name in script.flags if name in own), *command.flags):
        name, equals, value = flag.partition("=")
        if whole := [each for each in script.flags if each != name and fnmatchcase(flag, each)]:
            passed += filter(None, [script.flags[whole[0]]])
        elif name in script.flags:
            passed += [f"{script.flags[name]}{equals}{value}"] if script.flags[name] else []
        elif entry.tool == "configure" or (entry.tool == "cmake" and flag.startswith("-D")):
            passed.append(flag)
        elif not re.fullmatch(r"-j\S*|--jobs\S*|\d+|\0.*", flag):
            raise NotRecognisedError(f"the catalogue has nothing like {command.tool} {name}")
    others = tuple(flag for flag in passed if flag != INSTALL)
    installs = command.installs or INSTALL in passed
    return BuildCommand(entry.tool or "", command.source, others, installs)


def _sort_flags(
    component: Component, tree: Tree, commands: Sequence[BuildCommand], around: Surroundings
) -> None:
    entry = component.source.entry
    earlier = {each.name: each for each in around.earlier}
    needs = {*entry.spec.needs, *(name for name in entry.spec.optional_needs if name in earlier)}
    environment: dict[str, str] = {}
    for action, _ in tree.builds:
        environment |= _variables_of(action)
    given = list(_flags_given(entry, commands))
    component.flags = found = flags.sort(
        entry, given, environment, needs, component.source.release, has_rocm=around.has_rocm
    )
    found.args = [
        arg.replace(variables.unknown("${ROCM_PATH}"), "{rocm_path}") for arg in found.args
    ]
    for arg in found.args:
        if not variables.is_known(arg):
            raise NotRecognisedError(f"only a build could tell the value of {split_flag(arg)[0]}")
        if not entry.takes_args or (commands[0].tool != entry.tool and entry.tool != "pip"):
            raise NotRecognisedError(f"the catalogue builds it in another way, with no {arg}")

    for need in sorted(needs):
        _locate_need(component, need, earlier.get(need), around)


def _environment(component: Component, tree: Tree) -> dict[str, str]:
    """Return the variables that a build is given on purpose, and those that compilers read."""
    scripts = component.source.entry.spec.recognise.scripts.values()
    taken = component.flags.taken.union(*(script.flags for script in scripts))
    environment = {}
    for action, _ in tree.builds:
        own = action.assignments.keys() | action.scope.exported
        for name, value in _variables_of(action).items():
            if (name in own or _READ_BY_BUILDS.fullmatch(name)) and name not in taken:
                environment[name] = value
    return environment


def _flags_given(entry: Entry, commands: Sequence[BuildCommand]) -> Iterator[str]:
    if entry.tool == "pip" and all(command.tool != "pip" for command in commands):
        raise NotRecognisedError("the catalogue installs it with pip, and the Dockerfile does not")
    for command in commands:
        for flag in command.flags:
            if flag.startswith("DESTDIR=") or command.tool == "make" != commands[0].tool:
                raise NotRecognisedError(f"the catalogue cannot give {split_flag(flag)[0]} to make")
            yield flag


def _variables_of(action: Action) -> dict[str, str]:
    """Return the variables that a command's environment has, beyond those of the base."""
    names = (*action.state.variables, *sorted(action.scope.exported))
    known = action.scope.variables
    if "DESTDIR" in (*names, *action.assignments):
        raise NotRecognisedError("it is installed under a DESTDIR")
    return {name: known[name] for name in names if known.get(name)} | dict(action.assignments)


def _locate_need(
    component: Component, name: str, need: Component | None, around: Surroundings
) -> None:
    """Check that the flags mean the recipe's own `need`, or else take that from the base."""
    variable = name.upper().replace("-", "_")
    elsewhere = component.flags.elsewhere
    path = elsewhere.get(f"{variable}_PREFIX") or elsewhere.get(f"{variable}_OUT")
    if need:
        places = filter(None, (need.prefix, need.shared_prefix, need.root))
        if path and not any(is_within(path, place) for place in places):
            raise NotRecognisedError(f"it is built against the {name} in {path}")
    elif name in around.fetched or f"{variable}_OUT" in component.source.entry.script:
        raise NotRecognisedError(f"it needs {name}, which is not a component here")
    else:
        [entry] = (each for each in around.entries if each.name == name)
        usual = entry.spec.recognise.prefix
        component.from_base.append((entry, path or usual.replace("/usr/local", "/usr")))
