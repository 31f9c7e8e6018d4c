"""Holding a document against the schema, and saying where and how it differs."""

from dataclasses import replace
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from imagebuild.errors import Problem, RecipeError, suggestion
from imagebuild.recipe.document import Value

S = TypeVar("S", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "float_parsing": "a number",
    "float_type": "a number",
    "int_parsing": "a whole number",
}


def validate(schema: type[S], document: Value, within: tuple[str, ...] = ()) -> S:
    """`document` as a `schema`. `within` are the keys that lead to it, for messages."""
    try:
        return schema.model_validate(document.plain())
    except ValidationError as error:
        # A list's length is judged by its valid items alone, so a bad item is reported twice.
        errors = error.errors()
        errors = [each for each in errors if each["type"] != "too_short"] or errors
        raise RecipeError.of(_problem(schema, document, each, within) for each in errors) from None


def with_conditions_as_text(owner: Value) -> Value:
    """Return a recipe or a component in which each list in a condition is text with commas."""
    entries = dict(owner.entries)
    for key, value in entries.items():
        if key in ("checks", "rules", "cases") and isinstance(value.data, tuple):
            entries[key] = replace(value, data=tuple(map(with_conditions_as_text, value.data)))
        elif key == "unless" and isinstance(value.data, tuple):
            entries[key] = replace(value, data=tuple(map(_with_lists_as_text, value.data)))
        elif key == "when":
            entries[key] = _with_lists_as_text(value)
    return replace(owner, data=entries) if entries else owner


def _with_lists_as_text(when: Value) -> Value:
    entries = dict(when.entries)
    for subject, value in entries.items():
        if isinstance(value.data, tuple) and value.data and all(item.text for item in value.data):
            entries[subject] = replace(value, data=", ".join(i.text or "" for i in value.data))
    return replace(when, data=entries) if entries else when


def _problem(
    schema: type[BaseModel], document: Value, error: ErrorDetails, within: tuple[str, ...]
) -> Problem:
    path, kind = error["loc"], error["type"]
    where = str(document.origin_of(*path))
    if kind == "extra_forbidden":
        key, parent = str(path[-1]), _dotted((*within, *path[:-1]))
        message = f"unknown key '{key}'" + (f" in {parent}" if parent else "")
        return Problem(message, where, suggestion(key, _keys(schema, path[:-1])))
    if kind == "missing":
        return Problem(f"{_dotted((*within, *path))} is missing", where, "Add it.")
    while path and document.get(*path) is None:
        path = path[:-1]
    name = _dotted((*within, *path)) or "the file"
    if kind in _EXPECTED:
        found = error["input"]
        remedy = "Put it in quotes." if kind == "string_type" and isinstance(found, dict) else None
        return Problem(f"{name} must be {_EXPECTED[kind]}, not {_describe(found)}", where, remedy)
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return Problem(f"{name}: {reason}", where)


def _dotted(path: tuple[str | int, ...]) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).lstrip(".")


def _describe(found: object) -> str:
    if isinstance(found, str):
        return repr(found[:60])
    return "a mapping" if isinstance(found, dict) else "a list" if found is not None else "empty"


def _keys(schema: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    """The keys that the mapping at `path` may have."""
    parts = iter(path)
    for part in parts:
        annotation = schema.model_fields[str(part)].annotation
        members = get_args(annotation)
        schema = next(
            each
            for each in (annotation, *members)
            if isinstance(each, type) and issubclass(each, BaseModel)
        )
        if members and type(None) not in members:
            next(parts, None)  # a list's index, or a mapping's key
    return [field.alias or name for name, field in schema.model_fields.items()]
