"""`imagebuild provenance`."""

import json
from dataclasses import dataclass
from typing import Any

from imagebuild.commands import requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Request
from imagebuild.pipeline import wiring
from imagebuild.release import own_tags, published


@dataclass(frozen=True)
class ProvenanceRequest(Request):
    """The image is not pulled.

    Example:
      imagebuild provenance registry.example.org/ml/primus:v25.11-ainic > provenance.json
    """

    image: requests.Published


def run(request: ProvenanceRequest, caller: Caller) -> Answer[dict[str, Any]]:
    image = values.published_image(request.image)
    stored = published.stored_document(
        image, own_tags.PROVENANCE, wiring.services(caller.emit).registry
    )
    return Answer(json.loads(stored), verbatim=stored.decode())


provenance = Command(ProvenanceRequest, run)
