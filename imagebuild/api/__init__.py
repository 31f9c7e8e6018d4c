"""The Python API, and the types of its results. docs/python.md describes it."""

from imagebuild.api.calling import Error
from imagebuild.api.functions import build, diff, load, plan, promote, verify
from imagebuild.api.results import (
    Change,
    Check,
    Diff,
    Failure,
    Measurement,
    MovedPin,
    Problem,
    Rebuild,
    Recipe,
    Result,
    Row,
    Run,
    Step,
    Timing,
    Value,
)

__all__ = [
    "Change",
    "Check",
    "Diff",
    "Error",
    "Failure",
    "Measurement",
    "MovedPin",
    "Problem",
    "Rebuild",
    "Recipe",
    "Result",
    "Row",
    "Run",
    "Step",
    "Timing",
    "Value",
    "build",
    "diff",
    "load",
    "plan",
    "promote",
    "verify",
]
