"""The functions that write, read and compare recipes."""

from pathlib import Path

from imagebuild.api.calling import OnEvent, api_function
from imagebuild.api.conversions import (
    Pairs,
    StrPath,
    as_emit,
    as_pairs,
    as_path,
    as_text,
)
from imagebuild.api.results import Diff, Imported, Recipe, Written, from_document
from imagebuild.commands.options import DOCKERFILES, RECIPES


@api_function
def init(
    recipe: str | None = None,
    *,
    base: str | None = None,
    ci: str | None = None,
    package: StrPath | None = None,
    output: StrPath = DOCKERFILES,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Written:
    """Start a project in the current directory, or add pipelines to it, like `imagebuild init`."""
    from imagebuild.commands import starting

    done = starting.init(
        as_emit(on_event),
        recipe,
        base=base,
        system=ci,
        package=as_text(package),
        root=Path(output),
        folder=Path(recipes),
    )
    return Written([str(path) for path in done.files])


@api_function
def import_dockerfile(
    dockerfile: StrPath,
    *,
    name: str,
    build_arg: Pairs = None,
    target: str | None = None,
    context: StrPath | None = None,
    force: bool = False,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Imported:
    """Write a recipe from a Dockerfile, like `imagebuild import`."""
    from imagebuild.commands import importing

    imported = importing.import_dockerfile(
        as_emit(on_event),
        Path(dockerfile),
        name=name,
        build_args=as_pairs(build_arg),
        target=target,
        context=as_path(context),
        force=force,
        folder=Path(recipes),
    )
    return from_document(Imported, imported.as_document())


@api_function
def load(
    recipe: StrPath,
    *,
    set: Pairs = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Recipe:
    """Return the recipe as it resolves, like `imagebuild show`."""
    from imagebuild.commands import inspecting

    [shown] = inspecting.show(
        as_emit(on_event), str(recipe), settings=as_pairs(set), folder=Path(recipes), via_api=True
    )
    return from_document(Recipe, shown.as_document())


@api_function
def diff(
    a: StrPath, b: StrPath, *, recipes: StrPath = RECIPES, on_event: OnEvent | None = None
) -> Diff:
    """Compare two sides, each RECIPE, RECIPE@REVISION or an image, like `imagebuild diff`."""
    from imagebuild.commands import comparing
    from imagebuild.report import difference

    compared = comparing.diff(as_emit(on_event), str(a), str(b), folder=Path(recipes), via_api=True)
    [found] = compared.found
    return from_document(Diff, difference.document(found))
