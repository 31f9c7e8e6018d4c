"""A compiler cache, added around a step's fragment. It is in no key, since it changes no result."""

import re
from collections.abc import Mapping

from imagebuild import resources
from imagebuild.oci.names import CCACHE_STAGE
from imagebuild.steps.step import KeyedStep, Step

_FOLDER = "/imagebuild-ccache"
_SCRIPT = "with-ccache.sh"


def suits(keyed: KeyedStep) -> bool:
    component = keyed.step.component
    return bool(component and component.source and component.spec.ccache)


def tags(keyed: KeyedStep, recipe: str) -> tuple[str, str]:
    """This recipe's last compile of the component, and then any recipe's."""
    return f"ccache-{keyed.name}-of-{recipe}"[:128], f"ccache-{keyed.name}"


def files() -> Mapping[str, bytes]:
    return {f"scripts/{_SCRIPT}": resources.script(_SCRIPT)}


def around(fragment: str, step: Step, earlier: str | None) -> str:
    """`earlier` is the image of the cache to start from."""
    fragment = fragment.replace("\nCOPY ", f"\nCOPY scripts/{_SCRIPT} ", 1)
    copies = f"COPY --from={CCACHE_STAGE}.earlier / /\n" * bool(earlier)
    at = fragment.rindex("\nRUN ") + 1
    run, _, outputs = fragment[at:].partition("\nFROM ")
    mode = "CCACHE_DEPEND=1 " if step.component and step.component.spec.ccache_depend else ""
    run = re.sub(r"bash (\S+)/_compile\.sh", rf"{mode}bash \1/{_SCRIPT} {_FOLDER} \g<0>", run)
    kept = f"\nFROM scratch AS {CCACHE_STAGE}\nCOPY --from={step.name}.build {_FOLDER} {_FOLDER}\n"
    start = f"FROM {earlier} AS {CCACHE_STAGE}.earlier\n" * bool(earlier)
    return f"{start}{fragment[:at]}{copies}{run}{kept}\nFROM {outputs}"
