"""The JSON Schema of a recipe's file, for editors.

The models in spec.py describe a merged recipe whose scalars are all text. An editor sees a single
file, so this schema is looser: a scalar may be a number, a key may be left to the parent recipe,
and any value may be null.
"""

from typing import Any

from imagebuild.recipe.catalog_types import Catalog, Entry
from imagebuild.recipe.spec import RecipeSpec

_SCALAR = ["string", "number", "boolean", "null"]


def of_recipes(catalog: Catalog) -> dict[str, Any]:
    """Return the JSON Schema of a recipe file, with the options of each catalogue component."""
    schema = RecipeSpec.model_json_schema(ref_template="#/definitions/{model}")
    definitions = {name: _loosened(each) for name, each in schema.pop("$defs").items()}
    schema = _loosened(schema)
    del schema["required"], definitions["BaseSpec"]["required"]
    del definitions["AptSourceSpec"]["required"]

    for name in ("AptSourceSpec", "ComponentSpec", "ImageSpec", "NamingSpec", "PublishSpec"):
        _allow_additions(definitions[name])
    _allow_additions(schema)

    # `ucx: 1.18.0` is short for `ucx: {version: 1.18.0}`.
    definitions["ComponentSpec"]["type"] = ["object", *_SCALAR]
    entries = {name: _component_schema(catalog.entry(name)) for name in sorted(catalog.names)}
    schema["properties"]["components"]["properties"] = entries
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An imagebuild recipe",
        **schema,
        "patternProperties": {"^(x-|\\.)": {"description": "Passed over: a place for anchors."}},
        "anyOf": [{"required": ["base"]}, {"required": ["extends"]}],
        "definitions": definitions,
    }


def _loosened(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `schema` that also accepts null, and any scalar in place of text."""
    loose = {key: value for key, value in schema.items() if key not in ("title", "default")}
    for key in ("items", "additionalProperties"):
        if isinstance(loose.get(key), dict):
            loose[key] = _loosened(loose[key])
    if "properties" in loose:
        loose["properties"] = {name: _loosened(each) for name, each in loose["properties"].items()}
    if "anyOf" in loose:
        loose["anyOf"] = [_loosened(each) for each in loose["anyOf"]]
    if "enum" in loose:
        loose["enum"] = [*loose["enum"], None]
    if "type" in loose:
        loose["type"] = _accepted_types(loose)
    return loose


def _allow_additions(schema: dict[str, Any]) -> None:
    """Give an object's schema the key `KEY+` for each of its lists."""
    for key, field in list(schema["properties"].items()):
        if "array" in field.get("type", ()):
            description = f"Adds to the inherited `{key}`."
            schema["properties"][f"{key}+"] = {**field, "description": description}


def _accepted_types(schema: dict[str, Any]) -> list[str]:
    kind = schema["type"]
    if kind == "array" and "$ref" not in schema["items"]:
        return ["array", *_SCALAR]  # A single scalar stands for a list of one.
    if kind in ("array", "object"):
        return [kind, "null"]
    return ["null"] if kind == "null" else _SCALAR


def _component_schema(entry: Entry) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, default in entry.document.entries_at("options").items():
        options[name] = {"default": default.plain()}
        if isinstance(default.data, tuple):
            options[f"{name}+"] = {"description": f"Adds to the inherited `{name}`."}
        if choices := entry.document.get("choices", name):
            options[name]["examples"] = choices.plain()
    return {
        "description": entry.document.text_at("description") or "",
        "allOf": [{"$ref": "#/definitions/ComponentSpec"}],
        "properties": {"options": {"properties": options, "additionalProperties": False}},
    }
