"""What to tell a user whose recipe has moved to another base. No image is pulled."""

import re
from contextlib import suppress
from dataclasses import replace

from imagebuild.errors import Problem, RegistryError
from imagebuild.events import Noted, Warned
from imagebuild.oci.names import LOCAL_REGISTRY
from imagebuild.recipe import versions
from imagebuild.recipe.stack import Base
from imagebuild.services import Services
from imagebuild.update import differences
from imagebuild.update.differences import Side
from imagebuild.update.edit import Edit
from imagebuild.update.workspace import Workspace

_IN_TAG = re.compile(r"rocm-?(\d+\.\d+(?:\.\d+)?)")
# A variable, or the argument of a RUN. An ARG's own line has only its default.
_IN_CONFIG = re.compile(r'(?:"|\|\d+ (?:\w+=\S* )*)ROCM_VERSION=(\d+\.\d+(?:\.\d+)?)')


def advise(workspace: Workspace, before: Side, after: Side, services: Services) -> None:
    """Warn if `base.rocm` may be wrong now. Unless ROCm changes, say what `builder` would save."""
    assert before.stack
    assert after.stack
    stated = after.stack.base.rocm
    old = stated or _rocm_of(before.stack.base, services)
    new = _rocm_of(after.stack.base, services)
    is_same = versions.same_line(old, new) if old and new else None
    if stated and not is_same:
        where = str(after.stack.document.origin_of("base", "rocm"))
        cause = f"The new base has ROCm {new}, so" if new else "If the new base has another ROCm,"
        remedy = f"{cause} edit that line: a build compares the two."
        services.emit(Warned(Problem(f"base.rocm is still {stated}", where, remedy)))
    if is_same is False or after.stack.builder:
        return
    image = before.stack.base.image
    builder = str(image) if image.digest or not before.pins.base else f"{image}@{before.pins.base}"
    if saved := _compiles_saved(workspace, before, after, builder):
        cause = (
            f"both bases have ROCm {old}, so" if is_same else "if ROCm is the same in both bases,"
        )
        services.emit(
            Noted(f"{cause} `builder: {builder}` would save compiling {', '.join(saved)}")
        )


def _compiles_saved(workspace: Workspace, before: Side, after: Side, builder: str) -> list[str]:
    stack = workspace.edited([Edit(("builder",), builder)]).targets()[0].stack
    with_builder = Side(after.name, stack, replace(after.pins, builder=before.pins.base))
    rebuilt = {step.name for step in differences.between(before, after).rebuilds}
    return [name for name in differences.between(before, with_builder).reused if name in rebuilt]


def _rocm_of(base: Base, services: Services) -> str | None:
    """Return the version of ROCm that a base's tag or configuration states, if either does."""
    if named := _IN_TAG.search(base.image.tag or ""):
        return named[1]
    if base.image.registry != LOCAL_REGISTRY:
        with suppress(RegistryError):  # This is only advice.
            if image := services.registry.inspect(base.image, base.platform):
                config = services.registry.blob(base.image.at(image.id)).decode(errors="replace")
                found: set[str] = set(_IN_CONFIG.findall(config))
                return found.pop() if len(found) == 1 else None
    return None
