"""Validating a document against a model, with errors that name the file and the line."""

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
    """Return `document` as an instance of `schema`, or raise RecipeError.

    `within` is the path of keys to the document, which messages show.
    """
    try:
        return schema.model_validate(document.plain())
    except ValidationError as error:
        # pydantic counts only a list's valid items, so a bad item also makes it "too short".
        errors = error.errors()
        errors = [each for each in errors if each["type"] != "too_short"] or errors
        raise RecipeError.of(_problem(schema, document, each, within) for each in errors) from None


def with_conditions_as_text(owner: Value) -> Value:
    """Return a recipe or a component with each list in a condition joined by commas."""
    entries = dict(owner.entries)
    for key, value in entries.items():
        if key.removesuffix("+") in ("checks", "rules", "cases") and isinstance(value.data, tuple):
            entries[key] = replace(value, data=tuple(map(with_conditions_as_text, value.data)))
        elif key == "unless" and isinstance(value.data, tuple):
            entries[key] = replace(value, data=tuple(map(_with_lists_as_text, value.data)))
        elif key == "when":
            entries[key] = _with_lists_as_text(value)
    return replace(owner, data=entries) if entries else owner


def _with_lists_as_text(when: Value) -> Value:
    entries = dict(when.entries)
    for subject, value in entries.items():
        texts = [item.text or "" for item in value.items]
        if texts and all(texts):
            entries[subject] = replace(value, data=", ".join(texts))
    return replace(when, data=entries) if entries else when


def _problem(
    schema: type[BaseModel], document: Value, error: ErrorDetails, within: tuple[str, ...]
) -> Problem:
    """Reword one pydantic error in the terms of the recipe."""
    path = error["loc"]
    kind = error["type"]
    where = str(document.origin_of(*path))
    if kind == "extra_forbidden":
        key = str(path[-1])
        parent = _dotted((*within, *path[:-1]))
        message = f"unknown key '{key}'" + (f" in {parent}" if parent else "")
        return Problem(message, where, suggestion(key, _allowed_keys(schema, path[:-1])))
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
    if found is None:
        return "empty"
    return "a mapping" if isinstance(found, dict) else "a list"


def _allowed_keys(schema: type[BaseModel], path: tuple[str | int, ...]) -> list[str]:
    """Return the keys that the mapping at `path` may have."""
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
            next(parts, None)  # Skip the list's index or the mapping's key.
    return [field.alias or name for name, field in schema.model_fields.items()]
