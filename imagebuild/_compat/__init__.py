"""The import paths and names of release 0.1. They still work, with a DeprecationWarning.

`table.py` says where each name went. New code never imports from this package.
"""

import importlib
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from imagebuild._compat.table import MODULES, NAMES, PACKAGES


def install() -> None:
    """Make the old modules importable."""
    sys.meta_path.append(_OldModules())


def serve_old_names(module_name: str) -> None:
    """Make a module answer for the names that have left it."""
    vars(sys.modules[module_name])["__getattr__"] = partial(_old_name, module_name)


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        old = name.removeprefix("imagebuild.")
        if old == name or (old not in MODULES and old not in PACKAGES):
            return None
        return ModuleSpec(name, self, is_package=old in PACKAGES)

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("imagebuild.")
        advice = f"use imagebuild.{MODULES[old]}" if old in MODULES else "its modules have moved"
        message = f"{module.__name__} is deprecated; {advice}"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        if old in MODULES:
            serve_old_names(module.__name__)
            vars(module)["__all__"] = _public_names(old)
            vars(module)["__dir__"] = partial(_public_names, old)


def _public_names(old: str) -> list[str]:
    successor = importlib.import_module(f"imagebuild.{MODULES[old]}")
    kept = (name for name in vars(successor) if not name.startswith("_"))
    return sorted({*kept, *NAMES.get(old, {})})


def _old_name(module_name: str, name: str) -> object:
    old = module_name.removeprefix("imagebuild.")
    if name in NAMES.get(old, {}):
        new_module, _, new_name = NAMES[old][name].rpartition(".")
    elif old in MODULES and name in _public_names(old):
        new_module, new_name = MODULES[old], name
    else:
        raise AttributeError(f"module '{module_name}' has no attribute '{name}'")

    message = f"{module_name}.{name} is deprecated"
    if not new_module.startswith("_compat"):
        message += f"; use imagebuild.{new_module}.{new_name}"
    warnings.warn(message, DeprecationWarning, stacklevel=2)

    # Imported here, so that a program that uses no old name does not pay for it.
    from imagebuild._compat import arguments

    value = getattr(importlib.import_module(f"imagebuild.{new_module}"), new_name)
    return arguments.accepting_old_names(value)
