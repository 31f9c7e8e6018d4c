"""The Python API, and the types of its results. docs/python.md describes it."""

from imagebuild.api.calling import Error
from imagebuild.api.functions import build, diff, load, plan, promote, verify
from imagebuild.api.results import Check, Diff, Recipe, Result, Step

__all__ = [
    "Check",
    "Diff",
    "Error",
    "Recipe",
    "Result",
    "Step",
    "build",
    "diff",
    "load",
    "plan",
    "promote",
    "verify",
]
