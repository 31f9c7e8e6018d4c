"""Deciding the condition of an `if`, where it only compares variables whose values are known."""

import re
from collections.abc import Sequence

from imagebuild.importing.reading import shell, variables
from imagebuild.importing.reading.shell import Statement


def decide(condition: Sequence[Statement], known: variables.Variables) -> bool | None:
    """Return whether a condition holds, or None if only a build could tell."""
    results = [_any_of(statement, known) for statement in condition]
    if None in results or any(each.separator != "&&" for each in condition[1:]):
        return None
    return all(results)


def skips_rest(statement: Statement, known: variables.Variables) -> bool:
    """Return whether a statement is `TEST || ...` with a test that holds, and so does nothing."""
    test, *rest = statement.nodes
    return len(rest) == 2 and rest[0].type == "||" and bool(_test(shell.text(test), known))


def _any_of(statement: Statement, known: variables.Variables) -> bool | None:
    tests, operators = statement.nodes[::2], statement.nodes[1::2]
    results = [_test(shell.text(node), known) for node in tests]
    if None in results or any(node.type != "||" for node in operators):
        return None
    return any(results)


def _test(text: str, known: variables.Variables) -> bool | None:
    test = re.fullmatch(r"\[\[? (.*?) \]\]?|test (.*)", text, re.DOTALL)
    if not test:
        return None
    words = [variables.expand(word, known) for word in variables.split(test[1] or test[2] or "")]
    if not variables.is_known(*words):
        return None
    match words:
        case ["-n", value] | [value]:
            return bool(value)
        case ["-z", value] | ["!", "-n", value]:
            return not value
        case [left, "=" | "==" | "!=" as operator, right] if not re.search(r"[*?[]", right):
            return (left == right) != (operator == "!=")
    return None
