"""The JSON Schema of a recipe's file, for editors.

The models describe a recipe once it is merged and all its scalars are text. An editor sees one
file, in which YAML has numbers, a parent gives what is missing, and null removes.
"""

from typing import Any

from imagebuild.recipe.catalog_types import Catalog, Entry
from imagebuild.recipe.spec import RecipeSpec

_SCALAR = ["string", "number", "boolean", "null"]


def of_recipes(catalog: Catalog) -> dict[str, Any]:
    schema = RecipeSpec.model_json_schema(ref_template="#/definitions/{model}")
    definitions = {name: _as_typed(each) for name, each in schema.pop("$defs").items()}
    schema = _as_typed(schema)
    del schema["required"], definitions["BaseSpec"]["required"]

    # `ucx: 1.18.0` is short for `ucx: {version: 1.18.0}`.
    definitions["ComponentSpec"]["type"] = ["object", *_SCALAR]
    entries = {name: _component(catalog.entry(name)) for name in sorted(catalog.names)}
    schema["properties"]["components"]["properties"] = entries
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An imagebuild recipe",
        **schema,
        "patternProperties": {"^(x-|\\.)": {"description": "Passed over: a place for anchors."}},
        "anyOf": [{"required": ["base"]}, {"required": ["extends"]}],
        "definitions": definitions,
    }


def _as_typed(schema: dict[str, Any]) -> dict[str, Any]:
    typed = {key: value for key, value in schema.items() if key not in ("title", "default")}
    for key in ("items", "additionalProperties"):
        if isinstance(typed.get(key), dict):
            typed[key] = _as_typed(typed[key])
    if "properties" in typed:
        typed["properties"] = {name: _as_typed(each) for name, each in typed["properties"].items()}
    if "anyOf" in typed:
        typed["anyOf"] = [_as_typed(each) for each in typed["anyOf"]]
    if "enum" in typed:
        typed["enum"] = [*typed["enum"], None]
    if kind := typed.get("type"):
        takes_one = kind == "array" and "$ref" not in typed["items"]
        others = {"array": ["array", "null"], "object": ["object", "null"], "null": ["null"]}
        typed["type"] = ["array", *_SCALAR] if takes_one else others.get(kind, _SCALAR)
    return typed


def _component(entry: Entry) -> dict[str, Any]:
    declared, description = entry.document.get("options"), entry.document.get("description")
    options: dict[str, Any] = {}
    for name, default in declared.entries.items() if declared else ():
        choices = entry.document.get("choices", name)
        options[name] = {"default": default.plain()} | (
            {"examples": choices.plain()} if choices else {}
        )
    return {
        "description": (description and description.text) or "",
        "allOf": [{"$ref": "#/definitions/ComponentSpec"}],
        "properties": {"options": {"properties": options, "additionalProperties": False}},
    }
