"""Builds, checks and publishes Docker images of ROCm networking stacks."""

from imagebuild import _compat

__version__ = "0.2.0"

_compat.install()
