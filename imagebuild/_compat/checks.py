"""Functions of release 0.1 for checks, which imagebuild itself no longer uses."""

from collections.abc import Iterator, Mapping

from imagebuild.checks.nics import Support, compare
from imagebuild.host.hardware import Hardware
from imagebuild.recipe.spec import NicSpec


def against_firmware(
    hardware: Hardware, nics: Mapping[str, str]
) -> Iterator[tuple[bool | None, str]]:
    """Yield whether the host's firmware has the version in `nics`, and a sentence, by driver."""
    spec = NicSpec(compare="firmware")
    supported = [Support(driver, spec, version) for driver, version in nics.items()]
    for each in compare(hardware, supported):
        yield each.matches, each.text
