"""Markdown in which users' text stays text."""

import re


def code(text: str) -> str:
    """A span in which nothing is markup."""
    text = " ".join(text.split())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def cell(text: str) -> str:
    return code(text).replace("|", r"\|")


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
