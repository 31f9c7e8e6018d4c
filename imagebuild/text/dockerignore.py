"""Docker's rules for what an ignore file leaves out of a build's context.

The SDK's matcher is not used. It ignores case, which Docker does not, and it keeps the contents
of a folder that a pattern with `**` names.
"""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from imagebuild.errors import RecipeError

_TOKEN = re.compile(r"\*\*/?|\\.|\[(?:\\.|[^\]\\])+\]|.")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class _Rule:
    pattern: re.Pattern[str]
    is_exception: bool
    stem: str
    """The pattern's text up to its first wildcard."""


@dataclass(frozen=True)
class Rules:
    """The lines of one ignore file. Names are relative to the context, and use slashes."""

    rules: tuple[_Rule, ...] = ()

    def leave_out(self, name: str) -> bool:
        """Tell whether `name` is ignored. The last rule that matches it or a parent decides."""
        for rule in reversed(self.rules):
            names = (name, *map(str, PurePosixPath(name).parents[:-1]))
            if any(map(rule.pattern.fullmatch, names)):
                return not rule.is_exception
        return False

    def may_keep_within(self, folder: str) -> bool:
        """Tell whether a `!` rule could include something inside an ignored folder."""
        inside = f"{folder}/"
        stems = (rule.stem for rule in self.rules if rule.is_exception)
        return any(stem.startswith(inside) or inside.startswith(stem) for stem in stems)


def parse(lines: Iterable[str], where: object) -> Rules:
    """Read the lines of the ignore file at `where`. Raise RecipeError for a malformed pattern."""
    rules = []
    for number, line in enumerate(lines, 1):
        text = line.strip().removeprefix("!").strip()
        if line.startswith("#") or not text:
            continue
        text = posixpath.normpath(text).lstrip("/")
        try:
            pattern = re.compile("".join(map(_translate, _TOKEN.findall(text))), re.DOTALL)
        except re.error:
            raise RecipeError(
                f"the pattern '{text}' is malformed",
                where=f"{where}:{number}",
                remedy="Correct its [range], or put a backslash before the bracket.",
            ) from None
        stem = re.split(r"[*?\[\\]", text)[0]
        rules.append(_Rule(pattern, line.strip().startswith("!"), stem))
    return Rules(tuple(rules))


def _translate(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if token.startswith("["):
        return token
    return re.escape(token[-1])
