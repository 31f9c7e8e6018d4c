"""The placeholders that name a path of the image: `{NAME.prefix}` and `{rocm_path}`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

_PATH = r"rocm_path|[a-z][a-z0-9_-]*\.prefix"
# `${a.prefix}`, `%{a.prefix}` and `{{a.prefix}}` belong to other languages, and stay as typed.
_PLACEHOLDER = re.compile(
    rf"""
    \{{\{{(?:{_PATH})\}}\}}
    | (?<![$%]) \{{ (?: (?P<path>{_PATH}) | !(?P<literal>!*(?:{_PATH}|prefix|version)) ) \}}
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Paths:
    """The paths that the `args` and `env` of one recipe can name."""

    rocm_path: str = ""
    prefixes: Mapping[str, str | None] = field(default_factory=dict)

    def fill(self, text: str) -> str:
        """Fill in each placeholder that has a value, and turn `{!rocm_path}` into `{rocm_path}`."""
        return _PLACEHOLDER.sub(self._replacement, text)

    def _replacement(self, match: re.Match[str]) -> str:
        if match["literal"]:
            return f"{{{match['literal']}}}"
        if match["path"] == "rocm_path":
            return self.rocm_path
        if match["path"]:
            return self.prefixes.get(match["path"].removesuffix(".prefix")) or match[0]
        return match[0]


def components_named(text: str) -> Iterator[str]:
    """Yield the NAME of each `{NAME.prefix}` in `text`."""
    for match in _PLACEHOLDER.finditer(text):
        if match["path"] and match["path"] != "rocm_path":
            yield match["path"].removesuffix(".prefix")


def as_literal(text: str) -> str:
    """Return what to write in `args` or `env` so that the result is `text`."""
    return _PLACEHOLDER.sub(_escaped, text)


def _escaped(match: re.Match[str]) -> str:
    return "{!" + match[0][1:] if match["path"] or match["literal"] else match[0]
