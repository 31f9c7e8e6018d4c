"""The commands that build a source: configure, CMake, Meson, make, Ninja and pip."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from imagebuild.importing.reading.actions import Action
from imagebuild.importing.recognising.fetching import Arguments

_BUILD_SCRIPT = re.compile(r"(build|install)[\w-]*\.sh")
_CMAKE_VALUES = ("-S", "-B", "-G", "--build", "--install", "--prefix", "--target", "-t", "--config")
_PIP_SWITCHES = (
    *("--no-build-isolation", "--no-cache-dir", "--break-system-packages", "--system"),
    *("-v", "-vv", "-vvv", "--verbose", "-q", "--no-deps", "--force-reinstall", "-U", "--upgrade"),
)


@dataclass(frozen=True)
class BuildCommand:
    tool: str
    """configure, cmake, meson, make or pip, or the name of a script of the source."""
    source: str | None = None
    """The folder that it takes for the source, if it may be the first command of a build."""
    flags: tuple[str, ...] = ()
    installs: bool = False
    folder: str | None = None
    """The folder that it configures a build in."""

    @property
    def only_configures(self) -> bool:
        return self.folder is not None and self.tool.startswith(("configure", "cmake", "meson"))


def pip_arguments(action: Action) -> tuple[str, ...] | None:
    """Return what follows `pip install`, however pip is started."""
    start = re.match(r"(?:uv pip|(?:python[\d.]* -m )?pip[\d.]*) install", " ".join(action.words))
    return action.words[len(start[0].split()) :] if start and action.program else None


def parse(action: Action, scripts: Collection[str]) -> BuildCommand | None:
    """Return what a build command does, or None if it is none."""
    if any(words[:1] not in (("tee",), ("tail",)) for words in action.piped_to):
        return None
    program, arguments = action.program, action.words[1:]
    is_script = program in ("configure", *scripts) or _BUILD_SCRIPT.fullmatch(program)
    if is_script and "/" in action.words[0]:
        source = posixpath.dirname(action.path(action.words[0]))
        return BuildCommand(program, source, _with_values(arguments), folder=action.cwd)
    if program in ("make", "gmake", "ninja"):
        return _make(action)
    if program in ("cmake", "cmake3"):
        return _cmake(action)
    if program in scripts and action.operands:  # Such as dpkg, given files of the source.
        return BuildCommand(program, action.path(action.operands[-1]), arguments)
    return _meson(action) if program == "meson" else _pip(action)


def _make(action: Action) -> BuildCommand:
    words = [word for word in action.words[1:] if not re.match(r"-j|--jobs|V(ERBOSE)?=", word)]
    arguments = Arguments.parse(words, ("-C", "--directory"))
    assigned = tuple(word for word in arguments.operands if re.match(r"\w+\+?=", word))
    targets = [word for word in arguments.operands if word not in assigned]
    folder = action.path(arguments.get("-C", "--directory") or ".")
    return BuildCommand("make", folder, assigned, _installs(targets))


def _installs(targets: Collection[str]) -> bool:
    return any(each.startswith("install") for each in targets)


def _cmake(action: Action) -> BuildCommand | None:
    words = _with_values(action.words[1:])
    defined = tuple(word for word in words if word.startswith(("-D", "-W", "--toolchain")))
    others = [word for word in words if word not in defined]
    arguments = Arguments.parse(others, _CMAKE_VALUES)
    if "--install" in arguments.options:
        prefix = arguments.get("--prefix")
        return BuildCommand("cmake", None, (f"--prefix={prefix}",) if prefix else (), True)
    if "--build" in arguments.options:
        target = arguments.get("--target", "-t") or "all"
        return BuildCommand("cmake", installs=_installs([target]))
    if not arguments.options.keys().isdisjoint({"-E", "-P", "--version"}):
        return None
    source = arguments.get("-S") or next(iter(arguments.operands), ".")
    folder = action.path(arguments.get("-B") or ".")
    return BuildCommand("cmake", action.path(source), defined, folder=folder)


def _meson(action: Action) -> BuildCommand | None:
    if action.operands[:1] in (["compile"], ["install"]):
        return BuildCommand("meson", installs=action.operands[0] == "install")
    flags = tuple(word for word in _with_values(action.words[1:]) if word.startswith("-"))
    return BuildCommand("meson", action.cwd, flags, folder=action.cwd)


def _pip(action: Action) -> BuildCommand | None:
    if action.program.startswith("python") and action.words[1:] == ("setup.py", "install"):
        return BuildCommand("pip", action.cwd, installs=True)
    words = [word for word in pip_arguments(action) or () if word not in _PIP_SWITCHES]
    settings = [re.fullmatch(r"(?:-C|--config-settings=)setup-args=(.*)", word) for word in words]
    folders = [word for word, setting in zip(words, settings, strict=True) if not setting]
    if len(folders) != 1 or not folders[0].startswith((".", "/")):
        return None
    flags = tuple(setting[1] for setting in settings if setting)
    return BuildCommand("pip", action.path(folders[0]), flags, installs=True)


def _with_values(words: tuple[str, ...]) -> tuple[str, ...]:
    """Join `--prefix /x` into `--prefix=/x`, and `-D X=1` into `-DX=1`."""
    joined: list[str] = []
    for word in words:
        previous = joined[-1] if joined else ""
        if previous == "-D":
            joined[-1] += word
        elif re.fullmatch(r"--(prefix|\w*dir|\w*targets|buildtype|toolchain)", previous):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return tuple(joined)
