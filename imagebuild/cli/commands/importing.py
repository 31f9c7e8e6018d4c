"""`import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from imagebuild.cli import options as opt
from imagebuild.cli import output


def import_dockerfile(
    dockerfile: Annotated[Path, Argument(metavar="DOCKERFILE", help="The file to import.")],
    name: Annotated[str, Option("--name", metavar="NAME", help="The new recipe's name.")],
    build_args: Annotated[
        list[str] | None,
        Option("--build-arg", metavar="NAME=VALUE", help="The value of an ARG. Repeatable."),
    ] = None,
    public_args: Annotated[
        list[str] | None,
        Option("--public-arg", metavar="NAME", help="An ARG that holds no secret. Repeatable."),
    ] = None,
    target: Annotated[
        str | None,
        Option("--target", metavar="STAGE", help="The stage to import. By default, the last."),
    ] = None,
    context: Annotated[
        Path | None,
        Option("--context", metavar="DIR", help="What COPY reads. By default, the file's folder."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace a recipe of that name.")] = False,
    folder: opt.Folder = opt.RECIPES,
    as_json: opt.Json = False,
) -> None:
    """Write a recipe from a Dockerfile. What it does not recognise is carried over.

    \b
    Example:
      imagebuild import docker/Dockerfile --name training --build-arg UCX_VERSION=1.18.0
    """
    from imagebuild.commands import importing
    from imagebuild.importing.writing.lines import described

    imported = importing.import_dockerfile(
        output.emit,
        dockerfile,
        name=name,
        build_args=build_args,
        public_args=public_args,
        target=target,
        context=context,
        force=force,
        folder=folder,
    )
    rows = [("recognised", f"{each} {ref}") for each, ref in imported.components.items()]
    rows.append(("carried over", described(imported.kept) if imported.kept else "nothing"))
    if imported.unused_stages:
        rows.append(("not needed", f"the stages {', '.join(imported.unused_stages)}"))
    rows += (("wrote", str(path)) for path in imported.files)
    next_step = f"Next, read the recipe, and run `imagebuild build {name}`."
    output.reply(as_json, imported.as_document(), [*output.table(rows), next_step])
