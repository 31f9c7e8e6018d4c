"""The Dockerfile of one step.

Each step has its own, because the classic builder runs every stage of a file, needed or not.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from imagebuild.oci.names import INPUTS_LABEL, KEY_LABEL, REBUILDS_LABEL, STEP_LABEL
from imagebuild.recipe.layout import FINAL
from imagebuild.steps import compiler_cache, keys, rendering
from imagebuild.steps.operations import (
    AddFolder,
    AddSource,
    From,
    InstallPackages,
    Operation,
    Run,
    SetLabels,
    SetUser,
    last_run,
    wrapped_in,
)
from imagebuild.steps.step import BASE_STAGE, BUILDER_STAGE, KeyedStep, Step
from imagebuild.text.quoting import Code


@dataclass(frozen=True)
class StepSetup:
    """The images and settings that a step is built with on one machine. None is in its key."""

    base: str
    user: str = ""
    """The base's user. Steps run as root, and by default the final image goes back to this user."""
    stages: Mapping[str, str] = field(default_factory=dict)
    """The image of each stage that another step made."""
    jobs: int | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    with_ccache: bool = False
    ccache: str | None = None
    """The image that holds the compiler cache of an earlier compile."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """More variables for the step's scripts."""
    log_mount: str = ""
    """The flag of a cache mount, in which to keep a copy of the script's output."""
    announces_failure: bool = False
    """Whether a script that has failed says so, and waits for its output to be read."""
    has_source: bool = False
    """Whether `base` holds the step's source already."""


def in_one_stage(operations: Sequence[Operation]) -> tuple[list[Operation], str | None]:
    """Return a compile's operations with its outputs as the layers of one stage, in their order.

    BuildKit keeps only one stage of a build, and another build would send the source again.

    The compiler cache travels in the first layer, and the second value is its folder there. Some
    storage drivers sleep for up to a second before they give out each further layer.
    """
    position, run = last_run(operations)
    first_stage, *rest = operations[position + 1 :]
    outputs = [each for each in rest if isinstance(each, AddFolder)]
    ccache_folder = None
    if outputs[0].source == compiler_cache.FOLDER:
        del outputs[0]
        inside = outputs[0].source + compiler_cache.FOLDER
        run = replace(run, command=(*run.command, Code("&& mv -T"), compiler_cache.FOLDER, inside))
        ccache_folder = outputs[0].target.rstrip("/") + compiler_cache.FOLDER
    return [*operations[:position], run, first_stage, *outputs], ccache_folder


def identity(keyed: KeyedStep) -> dict[str, str]:
    """Return the labels that say which step made an image, and from what."""
    labels = {
        STEP_LABEL: keyed.name,
        KEY_LABEL: keyed.key,
        INPUTS_LABEL: keys.canonical(keyed.inputs),
    }
    return labels | ({REBUILDS_LABEL: keys.canonical(keyed.rebuilds)} if keyed.rebuilds else {})


def until_script(keyed: KeyedStep, start: StepSetup) -> tuple[str, str]:
    """Return a Dockerfile that stops before the step's script, and the name of its last stage."""
    operations = operations_to_build(keyed, start)
    runs = [i for i, each in enumerate(operations) if isinstance(each, Run | InstallPackages)]
    before_script = operations[: max(runs)]
    stages = [each.stage for each in before_script if isinstance(each, From)]
    return rendering.render(before_script), stages[-1]


def operations_to_build(keyed: KeyedStep, start: StepSetup) -> list[Operation]:
    """Return the step's operations, with all that is added after its key is computed."""
    step = keyed.step
    if step.own:
        return [*step.operations, SetLabels({**start.labels, **identity(keyed)})]

    operations = list(_adapted(keyed, start))
    if start.with_ccache:
        operations = compiler_cache.added_to(operations, step, start.ccache)
    if start.log_mount and step.script:
        operations = wrapped_in(operations, "with-log.sh")
        position, run = last_run(operations)
        operations[position] = replace(run, mounts=(start.log_mount,))
    if start.announces_failure and step.script:
        operations = wrapped_in(operations, "until-read.sh")
    sets_user = any(isinstance(each, SetUser) for each in operations)
    if step.name == FINAL and start.user and not sets_user:
        operations.append(SetUser(start.user))
    labels = SetLabels({**step.labels, **start.labels, **identity(keyed)})
    return [*_starting_stages(step, start), *operations, labels]


def _starting_stages(step: Step, start: StepSetup) -> Iterator[Operation]:
    """Yield a stage for the base, and one for each image of another step that this one uses."""
    yield From(start.base, BUILDER_STAGE if step.component else BASE_STAGE)
    if start.user:
        yield SetUser("0")
    for stage in step.imports:
        yield From(start.stages[stage], stage)


def _adapted(keyed: KeyedStep, start: StepSetup) -> Iterator[Operation]:
    """Yield the step's operations with the host's source and variables, and labelled outputs."""
    for operation in keyed.step.operations:
        match operation:
            case AddSource() if start.has_source:
                pass
            case AddSource(folder=folder):
                # The host has fetched the source and put it in the build context.
                yield AddFolder(folder, folder)
            case Run():
                variables = {**start.variables, **operation.inline_variables}
                if operation.is_compile and start.jobs:
                    variables = {"JOBS": str(start.jobs), **variables}
                yield replace(operation, inline_variables=variables)
            case From(stage=stage) if stage in keyed.step.outputs[1:]:
                yield SetLabels(identity(keyed))  # This labels the output that ends here.
                yield operation
            case _:
                yield operation
