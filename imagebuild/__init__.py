"""Builds, checks and publishes Docker images of ROCm networking stacks."""

__version__ = "0.2.0"
