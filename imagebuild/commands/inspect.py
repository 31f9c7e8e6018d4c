"""`imagebuild inspect`."""

from dataclasses import dataclass

from imagebuild.commands import requests, values
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Request
from imagebuild.pipeline import wiring
from imagebuild.release import published
from imagebuild.report import records
from imagebuild.results.published import PublishedImage
from imagebuild.text.table import table


@dataclass(frozen=True)
class InspectRequest(Request):
    """The image is not pulled.

    Example:
      imagebuild inspect registry.example.org/ml/primus:v25.11-ainic
    """

    image: requests.Published


def run(request: InspectRequest, caller: Caller) -> Answer[PublishedImage]:
    reference = values.published_image(request.image)
    found = records.image(published.require(reference, wiring.services(caller.emit).registry))
    return Answer(found, table(records.image_rows(found)))


inspect = Command(InspectRequest, run)
