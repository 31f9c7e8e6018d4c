"""Builds, checks and publishes Docker images of ROCm networking stacks.

The Python API is `load`, `plan`, `build`, `verify`, `promote`, `diff` and `Error`. It is imported
on first use, so importing this package is quick. No module may share a name with those functions:
importing it would replace the function.
"""

import importlib
from typing import TYPE_CHECKING

from imagebuild import _compat

__version__ = "0.2.0"

__all__ = ["Error", "build", "diff", "load", "plan", "promote", "verify"]

if TYPE_CHECKING:
    from imagebuild.api import Error, build, diff, load, plan, promote, verify
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(importlib.import_module("imagebuild.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


_compat.install()
