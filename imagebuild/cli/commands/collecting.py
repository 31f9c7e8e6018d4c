"""`gc`."""

from typing import Annotated

from typer import Option

from imagebuild.cli import options as opt
from imagebuild.cli import output, progress
from imagebuild.text.units import size_text


def gc(
    older_than: Annotated[
        str | None,
        Option(metavar="AGE", help="Remove what has not been used for this long: 12h, 30d."),
    ] = None,
    max_size: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="Remove the least recently used until the rest fits in this size: 50G.",
        ),
    ] = None,
    any_home: Annotated[
        bool,
        Option(
            "--any-home",
            help="Also remove the images of other users and other IMAGEBUILD_HOME folders.",
        ),
    ] = False,
    dry_run: opt.DryRun = False,
    as_json: opt.Json = False,
) -> None:
    """Remove imagebuild's images, build cache, sources and logs: by default, if unused for 30 days.

    \b
    Examples:
      imagebuild gc --older-than 14d --dry-run
      imagebuild gc --max-size 50G
    """
    from imagebuild.commands import collecting

    with progress.shown() as emit:
        gone = collecting.gc(
            emit, older_than=older_than, max_size=max_size, any_home=any_home, dry_run=dry_run
        )
    total = sum(each.size for each in gone)
    text = output.table((each.kind, size_text(each.size), each.name) for each in gone)
    text.append(
        f"{'would remove' if dry_run else 'removed'} {len(gone)} items, {size_text(total)} in all"
    )
    removed = [
        {"kind": each.kind, "name": each.name, "size": each.size, "used": each.used}
        for each in gone
    ]
    output.reply(as_json, {"removed": removed, "bytes": total, "dry_run": dry_run}, text)
