"""Adding a compiler cache to a compile. It is in no key, since it does not change the result."""

from collections.abc import Sequence

from imagebuild.oci.names import CCACHE_STAGE
from imagebuild.steps.operations import AddFolder, From, Operation, last_run, wrapped_in
from imagebuild.steps.step import KeyedStep, Step

FOLDER = "/imagebuild-ccache"
_SCRIPT = "with-ccache.sh"
_STAND_IN = "cached-compiler.sh"
_TAG_PREFIX = "ccache-2"
"""Count this up when earlier compiler caches can no longer be trusted."""
_MAX_TAG_LENGTH = 128


def suits(keyed: KeyedStep) -> bool:
    """Tell whether the step compiles a source and its component allows a compiler cache."""
    component = keyed.step.component
    return bool(component and component.source and component.spec.ccache)


def tags(keyed: KeyedStep, recipe: str) -> tuple[str, str]:
    """Return the tag of this recipe's cache for the component, and the tag that recipes share."""
    shared = f"{_TAG_PREFIX}-{keyed.name}"
    return f"{shared}-of-{recipe}"[:_MAX_TAG_LENGTH], shared


def added_to(operations: Sequence[Operation], step: Step, earlier: str | None) -> list[Operation]:
    """Return the operations with the compile run through ccache, and the cache kept as a stage.

    `earlier` is the image of the cache to start from, if there is one.
    """
    operations = wrapped_in(operations, _SCRIPT, FOLDER, beside=[_STAND_IN, "_rpm-install.sh"])
    position, run = last_run(operations)
    before = list(operations[:position])
    if earlier:
        stage = f"{CCACHE_STAGE}.earlier"
        before = [From(earlier, stage), *before, AddFolder("/", "/", stage)]
    return [
        *before,
        run,
        From("scratch", CCACHE_STAGE),
        AddFolder(FOLDER, FOLDER, f"{step.name}.build"),
        *operations[position + 1 :],
    ]
