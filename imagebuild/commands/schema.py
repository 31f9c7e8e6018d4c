"""`imagebuild schema`."""

import json
from dataclasses import dataclass
from typing import Any

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.scaffold.first_recipe import schema_text


@dataclass(frozen=True)
class SchemaRequest(requests.InProject):
    """An editor finds it by a recipe's first line: `# yaml-language-server: $schema=FILE`.

    Example:
      imagebuild schema > recipes/recipe.schema.json
    """


def run(request: SchemaRequest, caller: Caller) -> Answer[dict[str, Any]]:
    text = schema_text(request.open_project(caller))
    return Answer(json.loads(text), verbatim=text)


schema = Command(SchemaRequest, run)
