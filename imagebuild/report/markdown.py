"""Markdown helpers that keep a user's text from being read as markup."""

import re


def code(text: str) -> str:
    """Return `text` as a code span on one line, or an empty string if it is blank."""
    text = " ".join(text.split())
    if not text:
        return ""
    longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def cell(text: str) -> str:
    """Return `text` as a code span that is safe in a table."""
    return code(text).replace("|", r"\|")


def row(*cells: str) -> str:
    """Return one row of a table."""
    return f"| {' | '.join(cells)} |"
