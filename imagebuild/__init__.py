"""Builds, checks and publishes Docker images of ROCm networking stacks.

The functions of the Python API are imported on first use, so importing this package is quick. No
module here may share a name with one of them: importing it would replace that function.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from imagebuild.api import *  # noqa: F403
else:

    def _public_names() -> list[str]:
        return ["Error", *importlib.import_module("imagebuild.commands.table").FUNCTIONS]

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return _public_names()
        if name in ("api", "events"):
            return importlib.import_module(f"imagebuild.{name}")
        if not name.startswith("_") and name in _public_names():
            return getattr(importlib.import_module("imagebuild.api"), name)
        raise AttributeError(f"module 'imagebuild' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_public_names()})
