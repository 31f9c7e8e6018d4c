"""The old names of arguments and fields, such as `ports` for `services`."""

import importlib
import inspect
from collections.abc import Callable
from functools import cache, wraps
from operator import attrgetter
from typing import Any

from imagebuild._compat import steps
from imagebuild._compat.table import ARGUMENTS, CLASSES


def accepting_old_names(value: object, module: str, name: str) -> object:
    """Return a function that also takes its old argument names, or any other value as it is."""
    _extend_classes()
    if not inspect.isfunction(value):
        return value
    translated = _with_old_arguments(value)
    if translated is not value:
        # pickle looks a function up by these.
        translated.__module__ = module
        translated.__qualname__ = name
    return translated


@cache
def _extend_classes() -> None:
    """Change the classes in place, so that objects which imagebuild makes have the names too."""
    steps.let_new_steps_be_replaced()
    for path in CLASSES:
        module, _, name = path.rpartition(".")
        kind = getattr(importlib.import_module(f"imagebuild.{module}"), name)
        for member, value in list(vars(kind).items()):
            if inspect.isfunction(value):
                setattr(kind, member, _with_old_arguments(value))
        for new in inspect.get_annotations(kind).keys() & ARGUMENTS.keys():
            setattr(kind, ARGUMENTS[new], property(attrgetter(new)))


@cache
def _with_old_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    new_names = {ARGUMENTS[new]: new for new in signature.parameters if new in ARGUMENTS}
    if not new_names:
        return function

    @wraps(function)
    def translate(*args: Any, **kwargs: Any) -> Any:
        # `dataclasses.replace` passes both names, and then the old one holds the new value.
        renamed = {new: kwargs.pop(old) for old, new in new_names.items() if old in kwargs}
        return function(*args, **kwargs | renamed)

    old_parameters = [
        each.replace(name=ARGUMENTS.get(each.name, each.name))
        for each in signature.parameters.values()
    ]
    vars(translate)["__signature__"] = signature.replace(parameters=old_parameters)
    return translate
