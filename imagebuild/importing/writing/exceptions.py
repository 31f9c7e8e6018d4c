"""The paths of a component that the image check would refuse, though the Dockerfile means them."""

from imagebuild.importing.plan import ImportPlan
from imagebuild.importing.reading.actions import is_within
from imagebuild.importing.recognising.component import FoundComponent


def of(component: FoundComponent, plan: ImportPlan) -> dict[str, str]:
    """Return each such folder, with its reason."""
    if component.picks or not component.commands:
        return {}
    name, is_relative = component.name, not component.placed.startswith("/")
    source = [] if component.left_out else [component.placed]
    installed = [component.prefix] if component.prefix and component.has_own_prefix else []
    found = {
        folder: f"{name} is under /root, where only root can use it"
        for folder in (*installed, *source)
        if is_within(folder, "/root")
    }
    # A plain Makefile does not record where the libraries are, as configure and CMake do.
    needs = (each for each in plan.components if component.is_built_against(each))
    hidden = [each.name for each in needs if not _is_found_by_loader(each, plan)]
    if hidden and component.source.entry.tool == "make":
        reason = f"{name} loads {' and '.join(hidden)}, whose folder the loader is not told of"
        found |= dict.fromkeys(
            (*installed, *(f"*/{s}" if is_relative else s for s in source)), reason
        )
    return found


def _is_found_by_loader(component: FoundComponent, plan: ImportPlan) -> bool:
    if not component.commands or (component.prefix and not component.has_own_prefix):
        return True
    texts = [each.filled for each in plan.file.target.history if "ld.so.conf" in each.filled]
    texts.append(plan.file.target.state.env.get("LD_LIBRARY_PATH", ""))
    return any(f"{place}/" in text for place in component.places for text in texts)
