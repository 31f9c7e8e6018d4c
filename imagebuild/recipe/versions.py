"""Versions, ordered as their makers mean them, and ranges of them."""

import operator
import re
from collections.abc import Callable

from imagebuild.errors import RecipeError
from imagebuild.recipe.spec import NamingSpec

Version = tuple[tuple[int, int, str], ...]

_START = re.compile(r"(?:.*[^0-9.])??(\d{1,9}(?:\.\d{1,9})+|(?<![^v])\d{1,9}(?![^.]))(.*)")
_BEFORE_RELEASE = re.compile(r"(?i)(?:a|b)\d|[-._~]?(?:alpha|beta|rc|pre|dev)")
_PRE, _END, _LETTERS, _NUMBER, _DOTTED = range(5)
_COMPARISONS: dict[str, Callable[[Version, Version], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
    "!=": operator.ne,
}
_SAME_SIGN = {"=>": ">=", "=<": "<=", "==": "="}
_BOUND = re.compile(r"(>=|<=|=>|=<|==|!=|~=|>|<|=)\s*(\w[\w./+~*-]*)[\s,]*")
_NUMBERS = re.compile(r"(?i)[a-z/_-]*(\d{1,9}(?:\.\d{1,9})*)((?:\.[x*])*)")
_WILDCARD = re.compile(r"(?i)\*|\.x\b")


def parse(text: str) -> Version | None:
    """A value that sorts as the version does, or None if `text` holds no version.

    Leading words are passed over (`rocm-7.1.0`). Numbers compare as numbers (`a-77` before
    `a-147`). A suffix comes after the plain version (`1.1.0-4D`), unless it marks a pre-release.
    """
    match = _START.fullmatch(text)
    if match is None:
        return None
    numbers, suffix = [int(number) for number in match[1].split(".")], match[2]
    while len(numbers) > 1 and numbers[-1] == 0:
        numbers.pop()
    parts = [(_DOTTED, number, "") for number in numbers]
    if _BEFORE_RELEASE.match(suffix):
        parts.append((_PRE, 0, ""))
    for word in re.findall(r"[0-9]{1,18}|[A-Za-z]+", suffix):
        parts.append((_NUMBER, int(word), "") if word.isdigit() else (_LETTERS, 0, word.lower()))
    return (*parts, (_END, 0, ""))


def of_release(release: str | None, naming: NamingSpec) -> Version | None:
    """The version that a component's version, tag, branch or commit stands for."""
    return None if release is None else parse(naming.same_as.get(release, release))


def is_prerelease(version: Version) -> bool:
    return any(kind == _PRE for kind, _, _ in version)


def is_range(text: str) -> bool:
    return bool(_bounds(text))


def within(version: Version, bounds: str) -> bool:
    """Say whether `version` meets each bound of a range such as `>=7.1, <7.3` or `=7.1.*`."""
    found = _bounds(bounds)
    if not found:
        remedy = "Write it as `>=7.1` or `>=7.1, <7.3`."
        raise RecipeError(f"'{bounds}' is not a range of versions", remedy=remedy)
    return all(_meets(version, sign, text) for sign, text in found)


def is_empty(bounds: str) -> bool:
    """Say whether a range contradicts itself, as `>=7.2, <7.0` does."""
    limits = [(sign, limit) for sign, text in _bounds(bounds) if (limit := _exactly(text))]
    lows = [(sign, limit) for sign, limit in limits if sign in (">", ">=", "=")]
    highs = [(sign, limit) for sign, limit in limits if sign in ("<", "<=", "=")]
    return any(
        low > high or (low == high and (above == ">" or below == "<"))
        for above, low in lows
        for below, high in highs
    )


def _bounds(text: str) -> list[tuple[str, str]]:
    """Return the sign and the version of each bound, or none at all if `text` is no range."""
    if _BOUND.sub("", text).strip():
        return []
    bounds = []
    for typed, limit in _BOUND.findall(text):
        sign, numbers = _SAME_SIGN.get(typed, typed), _NUMBERS.fullmatch(limit)
        if sign == "~=" and numbers and "." in numbers[1] and not numbers[2]:
            bounds += [(">=", limit), ("=", numbers[1].rpartition(".")[0] + ".*")]
        elif sign in ("=", "!=") and numbers and numbers[2] and parse(limit.replace("*", "0")):
            bounds.append((sign, numbers[1] + ".*"))
        elif sign != "~=" and _exactly(limit):
            bounds.append((sign, limit))
        else:
            return []
    return bounds


def _exactly(text: str) -> Version | None:
    return None if _WILDCARD.search(text) else parse(text)


def _meets(version: Version, sign: str, text: str) -> bool:
    if limit := _exactly(text):
        return _COMPARISONS[sign](version, limit)
    series = [int(number) for number in text.removesuffix(".*").split(".")]
    numbers = [number for kind, number, _ in version if kind == _DOTTED]
    is_in_series = (numbers + [0] * len(series))[: len(series)] == series
    return is_in_series if sign == "=" else not is_in_series


def same_line(stated: str, found: str) -> bool:
    """Whether two versions agree in every number that both give: 7.1 is of a line with 7.1.1."""
    first, second = (re.findall(r"\d+", text.split("-")[0])[:3] for text in (stated, found))
    return all(int(a) == int(b) for a, b in zip(first, second, strict=False))
