"""The checks of a catalogue entry that also hold for the Dockerfile's own build of it."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from imagebuild.importing.plan import ImportPlan
from imagebuild.importing.reading.actions import is_within
from imagebuild.importing.recognising.component import FoundComponent
from imagebuild.importing.writing.document import Data
from imagebuild.recipe.spec import CheckSpec
from imagebuild.results.tier import CLUSTER_TIERS

_COMPILES = re.compile(r"\w*cc -")
_REMOVES_PACKAGES = re.compile(r"\b(apt(-get)?|yum|dnf)\b.* (purge|remove|autoremove)\b")


def of(
    component: FoundComponent, needs: Sequence[FoundComponent], plan: ImportPlan
) -> list[Mapping[str, Data]]:
    """Return those checks, each with the variables that say where things are installed."""
    entry, prefix = component.source.entry, _folder(component)
    if prefix is None:
        return []
    linked = [each for each in needs if component.is_built_against(each)]
    variables = "\n".join(_variables(component, prefix, linked, plan))
    return [
        _keys(check) | {"run": f"{variables}\n{check.run.strip()}\n"}
        for check in entry.spec.checks
        if _holds(check, component, linked, plan)
    ]


def _folder(component: FoundComponent) -> str | None:
    """Return the folder that stands for $PREFIX, if the entry's checks can find the files in it."""
    is_placed = component.placed.startswith("/")
    if component.prefix and (is_placed or not is_within(component.prefix, component.root or "")):
        return component.prefix
    # An entry that is built by make alone has no install, and its checks look in the build tree.
    is_known = is_placed and component.source.entry.tool == "make"
    return component.built_in if is_known else None


def _holds(
    check: CheckSpec, component: FoundComponent, linked: Sequence[FoundComponent], plan: ImportPlan
) -> bool:
    entry, text = component.source.entry, component.source.entry.text_of(check)
    subjects = {subject.partition(".")[0] for subject in check.when}
    unasked = (name for name, value in component.flags.options.items() if value is False)
    if check.tier not in CLUSTER_TIERS and any(
        f"{entry.name}.{name}" in check.when for name in unasked
    ):
        return False
    if not subjects <= {component.name, *(each.name for each in linked if each.prefix)}:
        return False
    if check.name in entry.spec.recognise.own_checks or "from_base" in check.when.values():
        return False
    if any(f"OPTION_{option.upper()}" in text for option in component.flags.undecided):
        return False
    if "GPU_TARGETS" in text and not (plan.gpu_targets == component.gpu_targets != []):
        return False
    history = plan.file.target.history
    has_compiler = component.end in history and not any(
        _REMOVES_PACKAGES.search(action.text) for action in history[history.index(component.end) :]
    )
    return has_compiler or not _COMPILES.search(text)


def _variables(
    component: FoundComponent, prefix: str, linked: Sequence[FoundComponent], plan: ImportPlan
) -> Iterator[str]:
    words = [f"PREFIX={shlex.quote(prefix)}"]
    if component.has_own_prefix:
        words.append(f"PATH={shlex.quote(prefix)}/bin:$PATH")
    libraries = [f"{prefix}/lib"] if component.has_own_prefix else []
    places = {name: _usual_place(name, plan) for name in component.source.entry.spec.needs}
    for need in linked:
        if need.prefix:
            places[need.name] = shlex.quote(need.prefix)
            libraries += [f"{need.prefix}/lib"] if need.has_own_prefix else []
        elif need.built_in:
            yield f'built=$(mktemp -d) && ln -s {shlex.quote(need.built_in)} "$built/lib"'
            places[need.name] = "$built"
            libraries.append(need.built_in)
    words += (f"{name.upper().replace('-', '_')}_PREFIX={at}" for name, at in places.items() if at)
    yield f"export {' '.join(words)}"
    if libraries:
        listed = shlex.quote(":".join(libraries))
        yield f"export LD_LIBRARY_PATH={listed}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"


def _usual_place(name: str, plan: ImportPlan) -> str | None:
    """Return where the base has a need that the Dockerfile does not build, if that is known."""
    is_in_rocm = any(
        e.name == name and e.spec.recognise.prefix == "/opt/rocm" for e in plan.entries
    )
    return "$ROCM_PATH" if is_in_rocm else None


def _keys(check: CheckSpec) -> dict[str, Data]:
    stated = check.model_dump(exclude_defaults=True, exclude={"run"})
    return {
        key: f"{value:g}" if isinstance(value, float) else value for key, value in stated.items()
    }
