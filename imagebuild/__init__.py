"""Builds, checks and publishes Docker images of ROCm networking stacks.

The Python API is what `__all__` lists. It is imported on first use, so importing this package is
quick. No module may share a name with one of its functions: importing it would replace that.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.3.0"

__all__ = [
    "Error",
    "bisect",
    "build",
    "diff",
    "export",
    "history",
    "import_dockerfile",
    "init",
    "inspect",
    "load",
    "plan",
    "promote",
    "provenance",
    "rollback",
    "verify",
]

if TYPE_CHECKING:
    from imagebuild.api import (
        Error,
        bisect,
        build,
        diff,
        export,
        history,
        import_dockerfile,
        init,
        inspect,
        load,
        plan,
        promote,
        provenance,
        rollback,
        verify,
    )
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(importlib.import_module("imagebuild.api"), name)
        if name in ("api", "events"):
            return importlib.import_module(f"imagebuild.{name}")
        raise AttributeError(f"module 'imagebuild' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
