"""`imagebuild inspect`."""

from dataclasses import dataclass

from imagebuild.commands import requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Request
from imagebuild.errors import UsageError
from imagebuild.pipeline import wiring
from imagebuild.release import published
from imagebuild.report import records
from imagebuild.results.published import PublishedImage
from imagebuild.text.table import table

_PLATFORM = "linux/amd64"
"""It matters only for an index of several platforms, and imagebuild publishes none."""


@dataclass(frozen=True)
class InspectRequest(Request):
    """The image is not pulled.

    Example:
      imagebuild inspect registry.example.org/ml/primus:v25.11-ainic
    """

    image: requests.Published


def run(request: InspectRequest, caller: Caller) -> Answer[PublishedImage]:
    reference = values.published_image(request.image)
    registry = wiring.services(caller.emit).registry
    if candidate := published.find(reference, _PLATFORM, registry):
        found = records.image(candidate)
        return Answer(found, table(records.image_rows(found)))
    if registry.digest(reference) is None:
        raise published.no_such_image(reference)
    raise UsageError(
        f"imagebuild did not make {reference}, so it has no record of it",
        remedy="Name a release or a candidate.",
    )


inspect = Command(InspectRequest, run)
