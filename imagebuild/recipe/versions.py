"""Parsing and ordering versions, and testing them against ranges."""

import operator
import re
from collections.abc import Callable

from imagebuild.errors import RecipeError
from imagebuild.recipe.spec import NamingSpec

Version = tuple[tuple[int, int, str], ...]

# Group 1 is the dotted numbers, after any leading words. Group 2 is the suffix.
_VERSION = re.compile(r"(?:.*[^0-9.])??(\d{1,9}(?:\.\d{1,9})+|(?<![^v])\d{1,9}(?![^.]))(.*)")
_PRERELEASE = re.compile(r"(?i)(?:a|b)\d|[-._~]?(?:alpha|beta|rc|pre|dev)")
# The kinds of a version's parts, in the order in which they sort.
_PRE, _END, _LETTERS, _NUMBER, _DOTTED = range(5)
_COMPARISONS: dict[str, Callable[[Version, Version], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
    "!=": operator.ne,
}
_SIGN_ALIASES = {"=>": ">=", "=<": "<=", "==": "="}
_BOUND = re.compile(r"(>=|<=|=>|=<|==|!=|~=|>|<|=)\s*(\w[\w./+~*-]*)[\s,]*")
_NUMBERS = re.compile(r"(?i)[a-z/_-]*(\d{1,9}(?:\.\d{1,9})*)((?:\.[x*])*)")
_WILDCARD = re.compile(r"(?i)\*|\.x\b")


def without_v(name: str) -> str:
    """Return `1.2` for `v1.2`. Any other name stays as it is."""
    return re.sub(r"^v(?=\d)", "", name)


def parse(text: str) -> Version | None:
    """Return a value that sorts in version order, or None if `text` holds no version.

    Leading words are ignored (`rocm-7.1.0`). Numbers compare as numbers (`a-77` before
    `a-147`). A suffix comes after the plain version (`1.1.0-4D`), unless it marks a pre-release.
    """
    match = _VERSION.fullmatch(text)
    if match is None:
        return None
    numbers = [int(number) for number in match[1].split(".")]
    suffix = match[2]
    while len(numbers) > 1 and numbers[-1] == 0:
        numbers.pop()
    parts = [(_DOTTED, number, "") for number in numbers]
    if _PRERELEASE.match(suffix):
        parts.append((_PRE, 0, ""))
    for word in re.findall(r"[0-9]{1,18}|[A-Za-z]+", suffix):
        parts.append((_NUMBER, int(word), "") if word.isdigit() else (_LETTERS, 0, word.lower()))
    return (*parts, (_END, 0, ""))


def of_release(release: str | None, naming: NamingSpec) -> Version | None:
    """Return the version that a component's version, tag, branch or commit stands for."""
    return None if release is None else parse(naming.same_as.get(release, release))


def is_prerelease(version: Version) -> bool:
    return any(kind == _PRE for kind, _, _ in version)


def is_range(text: str) -> bool:
    return bool(_parse_bounds(text))


def require_range(text: str, where: object = None) -> None:
    """Raise RecipeError if `text` is not a range of versions."""
    if not is_range(text):
        remedy = "Write it as `>=7.1` or `>=7.1, <7.3`."
        raise RecipeError(f"'{text}' is not a range of versions", where=where, remedy=remedy)


def within(version: Version, bounds: str) -> bool:
    """Return whether `version` meets each bound of a range such as `>=7.1, <7.3` or `=7.1.*`."""
    require_range(bounds)
    return all(_meets_bound(version, sign, text) for sign, text in _parse_bounds(bounds))


def is_empty(bounds: str) -> bool:
    """Return whether a range contradicts itself, as `>=7.2, <7.0` does."""
    limits = [
        (sign, limit) for sign, text in _parse_bounds(bounds) if (limit := _parse_exact(text))
    ]
    lows = [(sign, limit) for sign, limit in limits if sign in (">", ">=", "=")]
    highs = [(sign, limit) for sign, limit in limits if sign in ("<", "<=", "=")]
    return any(
        low > high or (low == high and (low_sign == ">" or high_sign == "<"))
        for low_sign, low in lows
        for high_sign, high in highs
    )


def _parse_bounds(text: str) -> list[tuple[str, str]]:
    """Return the sign and the version of each bound, or an empty list if `text` is not a range."""
    if _BOUND.sub("", text).strip():
        return []
    bounds = []
    for typed, limit in _BOUND.findall(text):
        sign = _SIGN_ALIASES.get(typed, typed)
        numbers = _NUMBERS.fullmatch(limit)  # Group 2 is a wildcard, such as `.*` or `.x`.
        if sign == "~=" and numbers and "." in numbers[1] and not numbers[2]:
            bounds += [(">=", limit), ("=", numbers[1].rpartition(".")[0] + ".*")]
        elif sign in ("=", "!=") and numbers and numbers[2] and parse(limit.replace("*", "0")):
            bounds.append((sign, numbers[1] + ".*"))
        elif sign != "~=" and _parse_exact(limit):
            bounds.append((sign, limit))
        else:
            return []
    return bounds


def _parse_exact(text: str) -> Version | None:
    """Parse a version, or return None if it has a wildcard."""
    return None if _WILDCARD.search(text) else parse(text)


def _meets_bound(version: Version, sign: str, text: str) -> bool:
    if limit := _parse_exact(text):
        return _COMPARISONS[sign](version, limit)
    series = [int(number) for number in text.removesuffix(".*").split(".")]
    numbers = [number for kind, number, _ in version if kind == _DOTTED]
    is_in_series = (numbers + [0] * len(series))[: len(series)] == series
    return is_in_series if sign == "=" else not is_in_series


def same_line(stated: str, found: str) -> bool:
    """Return whether two versions agree in every number that both give, as 7.1 and 7.1.1 do."""
    first, second = (re.findall(r"\d+", text.split("-")[0])[:3] for text in (stated, found))
    return all(int(a) == int(b) for a, b in zip(first, second, strict=False))
