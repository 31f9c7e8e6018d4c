"""Finding the apt and pip packages that a recipe can list.

A recipe installs its packages first. So a package is listed only if no command that is carried
over has changed, before it, what apt or pip would do.
"""

import fnmatch
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, StageActions, before, is_within
from imagebuild.importing.recognising import building, effects
from imagebuild.importing.recognising.component import FoundComponent
from imagebuild.importing.recognising.fetching import Arguments
from imagebuild.recipe.fields import Package, Requirement

_APT_SWITCHES = {
    *("-y", "-q", "-o", "--yes", "--assume-yes", "--quiet", "--fix-missing", "--allow-downgrades"),
    *("--no-install-recommends", "--no-install-suggests", "--no-upgrade"),
}
_PIP_SWITCHES = {
    *("-q", "-v", "--quiet", "--verbose", "--no-cache-dir", "--no-cache", "--no-input"),
    *("--break-system-packages", "--disable-pip-version-check", "--root-user-action=ignore"),
}
_APT = re.compile(r"\bapt\b|\bdpkg\b|\bdebconf|\.deb\b|amdgpu-install|ca-certificates")
_PYTHON = re.compile(r"\b(pip|python|uv\b|venv|virtualenv|conda|mamba)|activate|ca-certificates")
_OF_PACKAGES = r"/usr|/opt/rocm[\d.-]*"
_OTHER_MANAGER = re.compile(r"\b(yum|dnf|microdnf|tdnf|zypper|apk)\b")


@dataclass
class Packages:
    apt: dict[Action, list[str]] = field(default_factory=dict)
    """What each command installs. One that only tends apt's lists installs nothing."""
    pip: dict[Action, list[str]] = field(default_factory=dict)

    @property
    def with_recommends(self) -> bool:
        """Return whether apt also installs what the listed packages recommend."""
        return any(_takes_recommends(action) for action, names in self.apt.items() if names)

    def __contains__(self, action: Action) -> bool:
        return action in self.apt or action in self.pip


def find(
    stages: Sequence[StageActions], components: Sequence[FoundComponent], taken: Collection[Action]
) -> Packages:
    """Return the package commands of these stages. `taken` are the actions of the components."""
    found = Packages()
    # A later package may replace what these install.
    among_packages = {c.end for c in components if re.fullmatch(_OF_PACKAGES, c.prefix or "")}
    for stage in stages:
        is_apt_plain = is_pip_plain = True
        for action in stage.history:
            if action in taken or effects.only_changes_shell(action):
                is_pip_plain &= not _PYTHON.match(action.program)
                is_apt_plain &= action not in among_packages
            elif is_apt_plain and (names := _apt_packages(action)) and _agrees(action, found):
                found.apt[action] = names
            elif is_pip_plain and (names := _requirements(action, found, components)):
                found.pip[action] = names
            else:
                is_apt_plain &= not _changes_apt(action)
                is_pip_plain &= not _changes_pip(action)
        found.apt |= {action: [] for action in _idle_housekeeping(stage, found, taken)}
    return found


def in_order(installed: dict[Action, list[str]], actions: Sequence[Action]) -> list[str]:
    """Return the packages that `actions` install, once each."""
    return list(dict.fromkeys(name for each in actions for name in installed.get(each, ())))


def apt_arguments(action: Action) -> Arguments | None:
    is_apt = action.program in ("apt", "apt-get") and not action.piped_to
    return Arguments.parse(action.words[1:], ("-o", "-t")) if is_apt else None


def is_plain_apt(action: Action) -> bool:
    """Return whether a command only installs or upgrades packages of the configured sources."""
    arguments = apt_arguments(action)
    return _is_housekeeping(action) or bool(
        arguments
        and arguments.operands[:1] in (["install"], ["upgrade"])
        and not any(re.search(r"/|\.deb$|-$", word) for word in arguments.operands)
    )


def has_other_manager(actions: Sequence[Action]) -> bool:
    """Return whether the base installs its packages with yum or the like, and so has no apt."""
    return any(each.keyword == "RUN" and _OTHER_MANAGER.search(each.text) for each in actions)


def is_valid(kind: Any, value: object) -> bool:
    """Return whether a recipe's field of this type would take `value`."""
    try:
        TypeAdapter(kind).validate_python(value)
    except ValidationError:
        return False
    return True


def _apt_packages(action: Action) -> list[str]:
    arguments = apt_arguments(action)
    if not (arguments and is_plain_apt(action) and arguments.options.keys() <= _APT_SWITCHES):
        return []
    command, *names = arguments.operands or [""]
    return names if command == "install" and is_valid(list[Package], names) else []


def _takes_recommends(action: Action) -> bool:
    return not re.search(r"(?i)no-install-recommends|recommends=(0|false)", " ".join(action.words))


def _agrees(action: Action, found: Packages) -> bool:
    """Return whether a command treats recommended packages as those that are listed already do."""
    return not any(found.apt.values()) or _takes_recommends(action) == found.with_recommends


def _requirements(
    action: Action, found: Packages, components: Sequence[FoundComponent]
) -> list[str]:
    words = building.pip_arguments(action)
    is_default_pip = re.fullmatch(r"(pip|python)3?", action.words[0]) if words else None
    if not (words and is_default_pip) or action.assignments or action.piped_to:
        return []
    names = [word for word in words if word not in _PIP_SWITCHES]
    is_named = all(re.match(r"\w[^/@]*$(?<!\.whl)(?<!\.gz)(?<!\.zip)", name) for name in names)
    history = before(action)
    projects = {_project(name) for name in names}
    is_new = projects.isdisjoint(map(_project, in_order(found.pip, history)))
    built = (each.source.entry for each in components if each.end in history)
    bindings = [name for entry in built for name in (f"{entry.name}*", *entry.spec.recognise.pip)]
    if any(fnmatch.filter(projects, pattern) for pattern in bindings):
        return []
    is_ours = variables.is_known(*names) and not action.scope.exported
    is_plain = is_named and is_new and is_ours and action.state.is_root
    return names if is_plain and is_valid(list[Requirement], names) else []


def _project(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def _changes_apt(action: Action) -> bool:
    if action.keyword == "ENV":
        return action.words[0].lower().endswith("_proxy")
    if action.keyword not in effects.FILE_KEYWORDS or is_plain_apt(action):
        return False
    return bool(_APT.search(action.filled)) or effects.runs_a_script(action)


def _changes_pip(action: Action) -> bool:
    if action.keyword == "ENV":
        name, value = action.words
        is_path = name == "PATH" and _PYTHON.search(value)
        return bool(
            is_path or re.match(r"(?i)PIP_.*(URL|LINKS|HOST|CONSTRAINT|TARGET)|.*_proxy", name)
        )
    wanted = {word for word in building.pip_arguments(action) or ("",) if word[:1] != "-"}
    if action.keyword not in effects.FILE_KEYWORDS or wanted <= {"pip", "setuptools", "wheel"}:
        return False
    is_other_install = _OTHER_MANAGER.search(action.text) or apt_arguments(action)
    # A package without a wheel may compile against what an earlier command has built.
    changes = (
        _PYTHON.search(action.filled) or effects.runs_a_script(action) or effects.compiles(action)
    )
    return bool(changes or (is_other_install and not _is_housekeeping(action)))


def _is_housekeeping(action: Action) -> bool:
    if action.program == "rm":
        folders = ("/var/lib/apt/lists", "/var/cache/apt")
        return all(any(is_within(word, each) for each in folders) for word in action.operands)
    arguments = apt_arguments(action)
    return arguments is not None and arguments.operands in (["update"], ["clean"], ["autoclean"])


def _idle_housekeeping(
    stage: StageActions, found: Packages, taken: Collection[Action]
) -> Iterator[Action]:
    """Yield each `apt-get update` and the like, unless its RUN keeps another apt command."""
    carried = {
        id(action.instruction)
        for action in stage.actions
        if not (action in found or action in taken or _is_housekeeping(action))
        and _APT.search(action.text)
    }
    for action in stage.actions:
        if _is_housekeeping(action) and id(action.instruction) not in carried:
            yield action
