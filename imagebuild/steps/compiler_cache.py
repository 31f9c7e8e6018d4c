"""Adding a compiler cache to a compile. It is in no key, since it does not change the result."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from imagebuild import resources
from imagebuild.oci.names import CCACHE_STAGE
from imagebuild.steps import keys
from imagebuild.steps.operations import AddFolder, From, Operation, last_run, wrapped_in
from imagebuild.steps.step import KeyedStep, Step

_FOLDER = "/imagebuild-ccache"
_SCRIPT = "with-ccache.sh"
_MAX_TAG_LENGTH = 128
_SOURCE_INPUTS = {"source", "source commit", "source tag", "patches"}


def suits(keyed: KeyedStep) -> bool:
    """Tell whether the step compiles a source and its component allows a compiler cache."""
    component = keyed.step.component
    return bool(component and component.source and component.spec.ccache)


def tags(keyed: KeyedStep, recipe: str) -> tuple[str, str]:
    """Return the tag of this recipe's cache for the component, and the tag that recipes share."""
    return f"ccache-{keyed.name}-of-{recipe}"[:_MAX_TAG_LENGTH], f"ccache-{keyed.name}"


def files() -> Mapping[str, bytes]:
    """Return the files that the compiler cache adds to the build context."""
    return {f"scripts/{_SCRIPT}": resources.script(_SCRIPT)}


def with_autoconf_cache(operations: Sequence[Operation], keyed: KeyedStep) -> list[Operation]:
    """Return the operations with configure's answers kept too, if the component asks for that.

    The answers are for one hash of the step's inputs, in which the source has no part.
    """
    component = keyed.step.component
    if not (component and component.spec.autoconf_cache):
        return list(operations)
    inputs = {name: value for name, value in keyed.inputs.items() if name not in _SOURCE_INPUTS}
    digest = hashlib.sha256(keys.canonical(inputs).encode()).hexdigest()
    return wrapped_in(operations, "with-autoconf-cache.sh", _FOLDER, digest)


def added_to(operations: Sequence[Operation], step: Step, earlier: str | None) -> list[Operation]:
    """Return the operations with the compile run through ccache, and the cache kept as a stage.

    `earlier` is the image of the cache to start from, if there is one.
    """
    operations = wrapped_in(operations, _SCRIPT, _FOLDER)
    position, run = last_run(operations)
    before = list(operations[:position])
    if earlier:
        stage = f"{CCACHE_STAGE}.earlier"
        before = [From(earlier, stage), *before, AddFolder("/", "/", stage)]

    if step.component and step.component.spec.ccache_depend:
        run = replace(run, command=("CCACHE_DEPEND=1", *run.command))
    return [
        *before,
        run,
        From("scratch", CCACHE_STAGE),
        AddFolder(_FOLDER, _FOLDER, f"{step.name}.build"),
        *operations[position + 1 :],
    ]
