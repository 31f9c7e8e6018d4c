"""The Dockerfile of one step. The classic builder runs every stage of a file, needed or not."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from imagebuild.oci.names import INPUTS_LABEL, KEY_LABEL, STEP_LABEL
from imagebuild.recipe.layout import FINAL
from imagebuild.steps import compiler_cache, derive, keys
from imagebuild.steps.step import KeyedStep
from imagebuild.text.quoting import for_dockerfile


@dataclass(frozen=True)
class Start:
    """What a step starts from on one machine. None of it is in a key."""

    base: str
    user: str = ""
    stages: Mapping[str, str] = field(default_factory=dict)
    """The image of each stage that another step made."""
    jobs: int | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    with_ccache: bool = False
    ccache: str | None = None
    """The image of an earlier compile's cache."""


def render(keyed: KeyedStep, start: Start) -> str:
    """The step's fragment, behind stages that stand for what other steps made."""
    step = keyed.step
    own = {STEP_LABEL: step.name, KEY_LABEL: keyed.key, INPUTS_LABEL: keys.canonical(keyed.inputs)}
    if step.own:
        return step.fragment + derive.label({**start.labels, **own})
    text = f"FROM {start.base} AS {derive.BUILDER_STAGE if step.component else derive.BASE_STAGE}\n"
    text += "USER 0\n" * bool(start.user)
    text += "".join(f"FROM {start.stages[stage]} AS {stage}\n" for stage in step.imports)

    # The host has fetched the source, and it comes straight from the context.
    fragment = re.sub(r"(?m)^COPY --from=\S+\.source ", "COPY ", step.fragment)
    if start.jobs and step.component:
        fragment = re.sub(
            r"(?m)^RUN (--mount\S+ )*(?=PREFIX=)", rf"\g<0>JOBS={start.jobs} ", fragment
        )
    for output in step.outputs[1:]:  # each says what it was made from, and not only the last
        stage = f"\nFROM scratch AS {output}\n"
        fragment = fragment.replace(stage, derive.label(own) + stage)
    if start.with_ccache:
        fragment = compiler_cache.around(fragment, step, start.ccache)

    if step.name == FINAL and start.user:
        fragment += f"USER {for_dockerfile(start.user)}\n"
    return text + fragment + derive.label({**step.labels, **start.labels, **own})


def until_script(keyed: KeyedStep, start: Start) -> tuple[str, str]:
    """As `render`, but it ends before the step's script runs. Also gives its last stage."""
    text = render(keyed, start)
    text = text[: text.rindex("\nRUN ")] + "\n"
    return text, re.findall(r"(?m)^FROM \S+ AS (\S+)$", text)[-1]
