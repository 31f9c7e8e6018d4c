"""The import paths and names of release 0.1. They still work, with a DeprecationWarning.

`table.py` says where each name went. A module imports this package only to serve its own old names.
"""

import importlib
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from imagebuild._compat.table import MODULES, NAMES, PACKAGES

_REPLACED: dict[tuple[str, str], object] = {}
"""The original of each name that was set on an old module."""


def install() -> None:
    """Make the old modules importable."""
    sys.meta_path.append(_OldModules())


def serve_old_names(module_name: str) -> None:
    """Make a module answer for the names that have left it. Call this last in the module."""
    namespace = vars(sys.modules[module_name])
    namespace["__getattr__"] = partial(old_name, module_name)
    namespace["__all__"] = _public_names(module_name)


def old_name(module_name: str, name: str, stacklevel: int = 2) -> object:
    """Return what a module or a package had under `name`, or raise AttributeError."""
    path = f"{module_name}.{name}"
    if _short(path) in MODULES or _short(path) in PACKAGES:
        warnings.warn(_moved(path), DeprecationWarning, stacklevel=stacklevel)
        with warnings.catch_warnings():  # The import would warn again, and blame this file.
            warnings.simplefilter("ignore", DeprecationWarning)
            return importlib.import_module(path)
    new_module, new_name = _new_place(module_name, name)
    message = f"{path} is deprecated"
    if not new_module.__name__.startswith(__name__):
        message += f"; use {new_module.__name__}.{new_name}"
    warnings.warn(message, DeprecationWarning, stacklevel=stacklevel)

    # Imported here, so that a program that uses no old name does not pay for it.
    from imagebuild._compat import arguments

    return arguments.accepting_old_names(getattr(new_module, new_name), module_name, name)


class _OldModule(ModuleType):
    """A module that is gone. Setting a name on it, as `mock.patch` does, reaches its successor."""

    def __setattr__(self, name: str, value: object) -> None:
        with suppress(AttributeError):
            new_module, new_name = _new_place(self.__name__, name)
            _REPLACED.setdefault((self.__name__, name), getattr(new_module, new_name))
            setattr(new_module, new_name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if (self.__name__, name) in _REPLACED:
            setattr(*_new_place(self.__name__, name), _REPLACED.pop((self.__name__, name)))

    def __dir__(self) -> list[str]:
        return _public_names(self.__name__)


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        old = _short(name)
        if old == name or (old not in MODULES and old not in PACKAGES):
            return None
        return ModuleSpec(name, self, is_package=old in PACKAGES)

    def exec_module(self, module: ModuleType) -> None:
        warnings.warn(_moved(module.__name__), DeprecationWarning, stacklevel=2)
        serve_old_names(module.__name__)
        module.__class__ = _OldModule


def _moved(module_name: str) -> str:
    old = _short(module_name)
    advice = f"use imagebuild.{MODULES[old]}" if old in MODULES else "its modules have moved"
    return f"{module_name} is deprecated; {advice}"


def _public_names(module_name: str) -> list[str]:
    old = _short(module_name)
    holder = importlib.import_module(f"imagebuild.{MODULES.get(old, old)}")
    kept = (name for name in vars(holder) if not name.startswith("_"))
    return sorted({*kept, *NAMES.get(old, {})})


def _new_place(module_name: str, name: str) -> tuple[ModuleType, str]:
    """Return the module that has an old name now, and its name there."""
    old = _short(module_name)
    if name in NAMES.get(old, {}):
        new_module, _, new_name = NAMES[old][name].rpartition(".")
    elif old in MODULES and name in _public_names(module_name):
        new_module, new_name = MODULES[old], name
    else:
        raise AttributeError(f"module '{module_name}' has no attribute '{name}'")
    return importlib.import_module(f"imagebuild.{new_module}"), new_name


def _short(module_name: str) -> str:
    return module_name.removeprefix("imagebuild.")
