"""Versions, ordered as their makers mean them, and ranges of them."""

import operator
import re
from collections.abc import Callable

from imagebuild.model.recipe import NamingSpec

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
}
_BOUND = re.compile(r"\s*(>=|<=|>|<|=)\s*(\S+)\s*")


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
    bounds = [_BOUND.fullmatch(bound) for bound in text.split(",")]
    return all(bound and parse(bound[2]) for bound in bounds)


def within(version: Version, bounds: str) -> bool:
    """Whether `version` meets each bound of a range such as `>=7.1, <7.3`."""
    for sign, text in (_BOUND.findall(bound)[0] for bound in bounds.split(",")):
        limit = parse(text)
        if limit is None or not _COMPARISONS[sign](version, limit):
            return False
    return True


def same_line(stated: str, found: str) -> bool:
    """Whether two versions agree in every number that both give: 7.1 is of a line with 7.1.1."""
    first, second = (re.findall(r"\d+", text.split("-")[0])[:3] for text in (stated, found))
    return all(int(a) == int(b) for a, b in zip(first, second, strict=False))
