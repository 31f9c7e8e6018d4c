"""The options with which `promote` and `build --push` compare a candidate with a baseline."""

from dataclasses import dataclass
from typing import Annotated

from imagebuild.commands import values
from imagebuild.commands.options import Option, Request
from imagebuild.errors import UsageError
from imagebuild.release import baseline
from imagebuild.release.baseline import Baseline
from imagebuild.services import Services

_STABLE = "stable"


@dataclass(frozen=True, kw_only=True)
class WithBaseline(Request):
    baseline: Annotated[
        str | None,
        Option(
            f"Move no tag if the image is slower than this published one. {_STABLE} is the last "
            "release under the recipe's own tags that was measured on like hardware, if any was.",
            f"IMAGE|{_STABLE}",
        ),
    ] = None
    tolerance: Annotated[
        float,
        Option("How much slower than the baseline it may be.", "PERCENT", 0, parser=values.percent),
    ] = 5
    min_size: Annotated[
        str, Option("Compare only messages of at least this size, such as 1M.", "SIZE")
    ] = "0"

    def read_baseline(self, services: Services) -> Baseline | None:
        """Return the baseline. A named one is read now, before a compile or a tag's move."""
        if self.baseline is None:
            if (self.tolerance, self.min_size) != (WithBaseline.tolerance, WithBaseline.min_size):
                remedy = f"Add --baseline IMAGE, or --baseline {_STABLE}."
                raise UsageError("--tolerance and --min-size need a baseline", remedy=remedy)
            return None
        min_size, named = values.size(self.min_size), None
        if self.baseline != _STABLE:
            named = baseline.named(values.published_image(self.baseline), services.registry)
        return Baseline(named, self.tolerance, min_size)
