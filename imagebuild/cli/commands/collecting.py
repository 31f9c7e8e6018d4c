"""`gc`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from imagebuild.cli import options as opt
from imagebuild.cli import output
from imagebuild.text.units import size_text


def gc(
    older_than: Annotated[
        str | None,
        Option(metavar="AGE", help="Remove what has not been used for this long: 12h, 30d."),
    ] = None,
    max_size: Annotated[
        str | None,
        Option(metavar="SIZE", help="Remove the longest unused until the rest fits: 50G."),
    ] = None,
    any_home: Annotated[
        bool,
        Option("--any-home", help="Also the images of other users and other IMAGEBUILD_HOMEs."),
    ] = False,
    dry_run: opt.DryRun = False,
    as_json: opt.Json = False,
) -> None:
    """Remove images, sources and logs that imagebuild made. By default, those unused for 30 days.

    \b
    Examples:
      imagebuild gc --older-than 14d --dry-run
      imagebuild gc --max-size 50G
    """
    from imagebuild.cli import wiring
    from imagebuild.commands import collecting

    age = opt.seconds(older_than or "30d") if older_than or not max_size else None
    limit = opt.size(max_size) if max_size else None
    with wiring.services() as services:
        chosen = collecting.choose(services, age, limit, any_home=any_home)
        gone = chosen if dry_run else list(collecting.remove(chosen, services))
    total = sum(each.size for each in gone)
    text = output.table((each.kind, size_text(each.size), each.name) for each in gone)
    text.append(
        f"{'would remove' if dry_run else 'removed'} {len(gone)} items, {size_text(total)} in all"
    )
    output.reply(
        as_json,
        {"removed": [asdict(each) for each in gone], "bytes": total, "dry_run": dry_run},
        text,
    )
