"""Reading YAML from its events, so that text stays as typed and keeps its line."""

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
# What to say of a line that does not parse, by what it looks like.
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
    """The one document in `text`. Raises RecipeError with all that is wrong with it."""
    if conflict := _CONFLICT.search(text):
        where = replace(origin, line=text.count("\n", 0, conflict.start()) + 1)
        raise RecipeError("the file has merge markers", where=where, remedy="Finish the merge.")
    composer = _Composer(yaml.parse(text, Loader), origin)
    try:
        document = composer.document()
    except yaml.YAMLError as error:
        composer.problems.append(_syntax_problem(error, text, origin))
    if composer.problems:
        raise RecipeError.of(composer.problems)
    return document


def _syntax_problem(error: yaml.YAMLError, text: str, origin: Origin) -> Problem:
    lines = text.split("\n")
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        at = control.start() if control else 0
        where = replace(origin, line=text.count("\n", 0, at) + 1)
        return Problem(f"the file has the control character {text[at]!a}", str(where), "Remove it.")
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and meets a limit of its own
        return Problem(
            _TOO_DEEP, str(replace(origin, line=error.problem_mark.line + 1)), "Simplify it."
        )
    if invisible := _INVISIBLE.search(text):  # the parser stumbles only some lines later
        where = replace(origin, line=text.count("\n", 0, invisible.end()) + 1)
        message = f"the line has the no-break or invisible space {invisible[0][-1]!a}"
        return Problem(message, str(where), "Replace it with a plain space.")
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line, len(lines) - 1) for mark in marks]
    hinted = (
        (n, hint) for n in numbers for sign, hint in _HINTS if re.search(sign, lines[n][:999])
    )
    number, hint = next(hinted, (numbers[0], "Check the indentation, quotes and brackets here."))
    begun = f" ({error.context} from line {numbers[-1] + 1})" if len(set(numbers)) > 1 else ""
    where = replace(origin, line=number + 1)
    return Problem(f"this is not valid YAML: {error.problem}{begun}", str(where), hint)


class _Composer:
    def __init__(self, events: Iterator[yaml.Event], origin: Origin) -> None:
        self.problems: list[Problem] = []
        self._events = events
        self._origin = origin
        self._anchors: dict[str | None, tuple[Value, int, int]] = {}
        self._count = 0
        self._deepest = 0

    def document(self) -> Value:
        found = Value(None, self._origin)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if value.data is not None and found.data is not None:
                    self._report(event, "a second document begins", "Give each its own file.")
                found = found if value.data is None else value
        return found

    def _value(self, event: yaml.Event, depth: int) -> Value:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        count, deepest, self._deepest = self._count, self._deepest, depth
        self._grow(event, 1, depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            self._report(event, f"the tag {event.tag} means nothing here", "Put text in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and not event.tag and event.value in _NULLS
            value = Value(
                None if is_null else event.value, self._at(event), is_null and not event.value
            )
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Value(tuple(self._value(e, depth + 1) for e in self._items()), self._at(event))
        else:
            value = Value(self._mapping(depth + 1), self._at(event))
        if event.anchor:
            self._anchors[event.anchor] = (value, self._count - count, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _items(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> Mapping[str, Value]:
        own: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for event in self._items():
            typed, value = self._value(event, depth), self._value(next(self._events), depth)
            key = event.value if isinstance(event, yaml.ScalarEvent) else typed.text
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
                own[key] = Value(value.data, self._at(event), value.is_blank)
        return merged | own

    def _alias(self, event: yaml.AliasEvent, depth: int) -> Value:
        if event.anchor not in self._anchors:
            message = f"*{event.anchor} names no anchor that is complete above it"
            self._report(event, message, f"Define &{event.anchor} first, or quote the text.")
            return Value({}, self._at(event))
        value, count, height = self._anchors[event.anchor]
        self._grow(event, count, depth + height)
        return value

    def _grow(self, event: yaml.Event, count: int, depth: int) -> None:
        self._count += count
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            message = _TOO_DEEP
        elif self._count > MAX_VALUES:
            message = f"with its aliases, the file passes the limit of {MAX_VALUES:,} values"
        else:
            return
        raise RecipeError(message, where=self._at(event), remedy="Simplify it.")

    def _at(self, event: yaml.Event) -> Origin:
        line = event.start_mark.line + 1 if event.start_mark else None
        return Origin(self._origin.file, line, self._origin.option)

    def _report(self, event: yaml.Event, message: str, remedy: str) -> None:
        self.problems.append(Problem(message, str(self._at(event)), remedy))
