"""Telling local files that replace a component's source from an exact copy of that source."""

from dataclasses import replace

from imagebuild.errors import ImagebuildError
from imagebuild.host.local_path import digest
from imagebuild.pins import stated
from imagebuild.pins.locks import LockFile
from imagebuild.recipe.loading.project import Project, Recipe
from imagebuild.recipe.stack import Component, Stack
from imagebuild.sources.kinds.path import LocalSource


def without_exact_copies(stack: Stack, project: Project, recipe: Recipe) -> Stack:
    """Return the stack, with no source counted as a stand-in that has the recipe's own content."""
    stand_ins = [each for each in stack.components.values() if each.is_stand_in]
    if not stand_ins:
        return stack
    try:
        written = project.load(recipe.path)
        lock = LockFile(project, written).read()
    except ImagebuildError:  # The recipe is whole only with the options.
        return stack
    components = dict(stack.components)
    for own in (each for each in written.stacks if each.name == stack.name):
        pins = stated.known(own, lock).sources
        for each in stand_ins:
            original = own.components.get(each.name)
            if original and _is_copy(each, original, pins.get(each.name)):
                spec = each.spec.model_copy(update={"path": original.spec.path})
                components[each.name] = replace(each, spec=spec, is_stand_in=False)
    return replace(stack, components=components)


def _is_copy(stand_in: Component, original: Component, pin: str | None) -> bool:
    assert isinstance(stand_in.source, LocalSource)
    if isinstance(original.source, LocalSource):
        pin = digest(original.source)
    return stand_in.release == original.release and pin == digest(stand_in.source)
