"""Parsing YAML into `Value`s. It works from parser events, so that `1.10` stays text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import yaml

from imagebuild.errors import Problem, RecipeError
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.loading.text import TextFile

MAX_DEPTH = 32
MAX_VALUES = 100_000
"""Counted with every alias expanded."""

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH}"
_NULLS = ("", "~", "null", "Null", "NULL")
_CONFLICT = re.compile(r"(?m)^(<{7}|>{7})( |$)")
_INVISIBLE = re.compile(r"(?m)^ *(?:- *)?(?:[\w.-]+:)?[\u00a0\u2000-\u200b\u3000\ufeff]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# Patterns for a line that does not parse, each with the remedy to suggest.
_HINTS = (
    (r"^ *\t", "YAML is indented with spaces: replace the tab."),
    (r"[“”‘’]", "Replace the curly quotes with plain ones."),  # noqa: RUF001
    (r"^```", "Remove the Markdown fence."),
    (r"[\[{,].*\w\{\w+\}|\$\{|: \{\w+\}\S", "Put the value that has braces in quotes."),
    (r": [^'\"{\[|>].*: |: [*&!%@`]", "Put the value in quotes."),
)


def read(file: TextFile) -> Value:
    return parse(file.text, Origin(file.path))


def parse(text: str, origin: Origin) -> Value:
    """Parse the single YAML document in `text`. Raise RecipeError with every problem found."""
    if conflict := _CONFLICT.search(text):
        where = _origin_at(origin, text, conflict.start())
        raise RecipeError("the file has merge markers", where=where, remedy="Finish the merge.")
    composer = _Composer(yaml.parse(text, Loader), origin)
    try:
        document = composer.document()
    except yaml.YAMLError as error:
        composer.problems.append(_syntax_problem(error, text, origin))
    if composer.problems:
        raise RecipeError.of(composer.problems)
    return document


def _origin_at(origin: Origin, text: str, index: int) -> Origin:
    """Return `origin` with the line on which `text[index]` stands."""
    return replace(origin, line=text.count("\n", 0, index) + 1)


def _syntax_problem(error: yaml.YAMLError, text: str, origin: Origin) -> Problem:
    """Turn the parser's error into a problem with a line and a likely remedy."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = _CONTROL.search(text)
        index = control.start() if control else 0
        message = f"the file has the control character {text[index]!a}"
        return Problem(message, str(_origin_at(origin, text, index)), "Remove it.")
    if "nesting depth" in str(error.problem):  # libyaml reads ahead and hits its own limit first.
        where = replace(origin, line=error.problem_mark.line + 1)
        return Problem(_TOO_DEEP, str(where), "Simplify it.")
    if invisible := _INVISIBLE.search(text):  # The parser would blame a later line.
        where = _origin_at(origin, text, invisible.end())
        message = f"the line has the no-break or invisible space {invisible[0][-1]!a}"
        return Problem(message, str(where), "Replace it with a plain space.")

    lines = text.split("\n")
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    suspects = [min(mark.line, len(lines) - 1) for mark in marks]
    message = f"this is not valid YAML: {error.problem}"
    if suspects[0] != suspects[-1]:
        message += f" ({error.context} from line {suspects[-1] + 1})"
    index, remedy = _likely_cause(lines, suspects)
    return Problem(message, str(replace(origin, line=index + 1)), remedy)


def _likely_cause(lines: list[str], suspects: list[int]) -> tuple[int, str]:
    """Return the index of the suspect line that most likely has the mistake, and a remedy."""
    for index in suspects:
        for pattern, remedy in _HINTS:
            if re.search(pattern, lines[index][:999]):
                return index, remedy
    return suspects[0], "Check the indentation, quotes and brackets here."


class _Composer:
    """Builds a `Value` from parser events, within the limits on size and depth."""

    def __init__(self, events: Iterator[yaml.Event], origin: Origin) -> None:
        self.problems: list[Problem] = []
        self._events = events
        self._origin = origin
        # Each anchor's value, the number of values in it, and how deeply they are nested.
        self._anchors: dict[str | None, tuple[Value, int, int]] = {}
        self._count = 0
        self._deepest = 0

    def document(self) -> Value:
        found = Value(None, self._origin)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if value.data is None:
                    continue
                if found.data is not None:
                    self._report(event, "a second document begins", "Give each its own file.")
                found = value
        return found

    def _value(self, event: yaml.Event, depth: int) -> Value:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        count_before = self._count
        deepest_before = self._deepest
        self._deepest = depth
        self._count_values(event, 1, depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            self._report(event, f"the YAML tag {event.tag} is not supported", "Put text in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and not event.tag and event.value in _NULLS
            is_blank = is_null and not event.value
            value = Value(None if is_null else event.value, self._origin_of(event), is_blank)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Value(
                tuple(self._value(e, depth + 1) for e in self._events_until_end()),
                self._origin_of(event),
            )
        else:
            value = Value(self._mapping(depth + 1), self._origin_of(event))
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - count_before, self._deepest - depth)
        self._deepest = max(deepest_before, self._deepest)
        return value

    def _events_until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Mapping[str, Value]:
        own: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for event in self._events_until_end():
            parsed_key = self._value(event, depth)
            value = self._value(next(self._events), depth)
            key = event.value if isinstance(event, yaml.ScalarEvent) else parsed_key.text
            if key is None:
                self._report(event, "a key must be text", "Put a value with braces in quotes.")
            elif key == "<<":
                for other in value.data if isinstance(value.data, tuple) else (value,):
                    if not isinstance(other.data, Mapping):
                        self._report(event, "<< takes a mapping", "Write it as `<<: *name`.")
                    merged = {**other.entries, **merged}
            elif key in own:
                message = f"'{key}' is given twice, here and on line {own[key].origin.line}"
                self._report(event, message, "Keep one of them.")
            else:
                own[key] = Value(value.data, self._origin_of(event), value.is_blank)
        return merged | own

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Value:
        if event.anchor not in self._anchors:
            message = f"*{event.anchor} names no anchor that is fully defined before it"
            self._report(event, message, f"Define &{event.anchor} first, or quote the text.")
            return Value({}, self._origin_of(event))
        value, count, height = self._anchors[event.anchor]
        self._count_values(event, count, depth + height)
        return value

    def _count_values(self, event: yaml.Event, count: int, depth: int) -> None:
        """Count `count` more values at `depth`. Raise RecipeError if that exceeds a limit."""
        self._count += count
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            message = _TOO_DEEP
        elif self._count > MAX_VALUES:
            message = (
                f"with its aliases expanded, the file exceeds the limit of {MAX_VALUES:,} values"
            )
        else:
            return
        raise RecipeError(message, where=self._origin_of(event), remedy="Simplify it.")

    def _origin_of(self, event: yaml.Event) -> Origin:
        line = event.start_mark.line + 1 if event.start_mark else None
        return Origin(self._origin.file, line, self._origin.option)

    def _report(self, event: yaml.Event, message: str, remedy: str) -> None:
        self.problems.append(Problem(message, str(self._origin_of(event)), remedy))
