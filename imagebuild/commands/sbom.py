"""`imagebuild sbom`."""

import json
from dataclasses import dataclass
from typing import Any

from imagebuild.commands import requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Request
from imagebuild.pipeline import wiring
from imagebuild.release import own_tags, published


@dataclass(frozen=True)
class SbomRequest(Request):
    """The image is not pulled.

    Example:
      imagebuild sbom registry.example.org/ml/primus:v25.11-ainic > sbom.cdx.json
    """

    image: requests.Published


def run(request: SbomRequest, caller: Caller) -> Answer[dict[str, Any]]:
    image = values.published_image(request.image)
    stored = published.stored_document(image, own_tags.SBOM, wiring.services(caller.emit).registry)
    return Answer(json.loads(stored), verbatim=stored.decode())


sbom = Command(SbomRequest, run)
