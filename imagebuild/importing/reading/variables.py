"""Expanding variables and removing quotes, as Docker and the shell both do.

What only a build could tell, such as a variable of the base or the output of a command, stays in
the value as it was written, between two UNKNOWN marks.
"""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from imagebuild.text.secrets import without_credentials

MAX_LENGTH = 1 << 17
"""The most that Linux allows one argument or variable of a program."""
UNKNOWN = "\0"
_SPLIT = "\1"
"""Stands for white space in an unquoted variable, at which the shell splits the word."""

_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!]")
_BRACED = re.compile(r"([A-Za-z_]\w*)(?:(:?[-+=?]|##?|%%?|//?)(.*))?", re.DOTALL)
_WORD = re.compile(
    r"""(?:\$\{(?:[^{}]|\{[^{}]*\})*\}|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\S)+""", re.DOTALL
)
_SECRET_NAME = re.compile(
    r"(?i)(?!.*_(URL|FILE|PATH|DIR|NAME|VERSION|USER)$)(?!.*(GPG|PUB|APT|CACHE)\w*KEY)(.*_)?"
    r"(\w*TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASS(PHRASE)?|PWD|PAT|AUTH|CREDENTIALS?|(API)?KEY)(_.*)?"
)

Variables = Mapping[str, str]


def unknown(text: str) -> str:
    return f"{UNKNOWN}{shown(text)}{UNKNOWN}"


def is_known(*values: str) -> bool:
    return not any(UNKNOWN in value for value in values)


def shown(value: str) -> str:
    """Return a value without the marks around its unknown parts."""
    return value.replace(UNKNOWN, "")


def withheld(name: str, value: str) -> str:
    """Return an ARG's value without its secret: all of it if its name says so, or a URL's."""
    if _SECRET_NAME.fullmatch(name) and value.lower() not in ("0", "1", "true", "false"):
        return unknown(f"${{{name}}}")
    return without_credentials(value)


def names_in(text: str) -> set[str]:
    """Return the names of the variables that `text` refers to."""
    return set(re.findall(r"\$\{?([A-Za-z_]\w*)", text))


def split(text: str) -> list[str]:
    """Split the arguments of a Dockerfile instruction into words, with their quotes."""
    return _WORD.findall(text)


def expand(word: str, variables: Variables) -> str:
    """Return the value of a word. Raise OverflowError if that is longer than MAX_LENGTH."""
    value = ""
    for part in _parts(word, variables):
        value += part
        if len(value) > MAX_LENGTH:
            raise OverflowError
    return value.replace(_SPLIT, " ")


def fields(word: str, variables: Variables) -> list[str]:
    """Return the arguments that the shell makes of a word: none, one or several."""
    found = [field for field in "".join(_parts(word, variables)).split(_SPLIT) if field]
    return found or ([""] if re.search("['\"]", word) else [])


def fill(text: str, variables: Variables) -> str:
    """Fill in the variables of `text`, and leave its quotes and commands as they are."""

    def value(match: re.Match[str]) -> str:
        return match[0][1:] if match[0] == "\\$" else _dollar(match[0], 0, variables)[0]

    return re.sub(r"\\\$|\$[A-Za-z_]\w*|\$\{(?:[^{}]|\{[^{}]*\})*\}", value, text)


def quoted(value: str) -> str:
    """Quote a value as one shell word, in which only its unknown parts are expanded."""
    if re.fullmatch(r"[\w@%+=:,./-]+", value, re.ASCII):
        return value
    parts = value.split(UNKNOWN)
    parts[::2] = (re.sub(r'([\\"$`])', r"\\\1", part) for part in parts[::2])
    parts[1::2] = (re.sub(r"^\$\{(\w+)\}$", r"${\1:-}", part) for part in parts[1::2])
    return '"' + "".join(parts) + '"'


def _parts(word: str, variables: Variables) -> Iterator[str]:
    position, quote = 0, ""
    while position < len(word):
        character = word[position]
        following = word[position + 1 : position + 2]
        position += 1
        if character == quote or (character in "'\"" and not quote):
            quote = "" if quote else character
        elif quote == "'":
            yield character
        elif character == "\\" and (not quote or following in '\\"$`\n'):
            yield following.strip("\n")
            position += 1
        elif character in "$`":
            value, position = _dollar(word, position - 1, variables)
            yield value if quote or not is_known(value) else re.sub(r"\s", _SPLIT, value)
        else:
            yield character


def _dollar(word: str, start: int, variables: Variables) -> tuple[str, int]:
    """Return the value of the expansion at `start`, and the position after it."""
    if word[start] == "`":
        end = word.find("`", start + 1) + 1 or len(word)
        return _output_of(word[start + 1 : end - 1], variables), end
    if word[start + 1 : start + 2] in ("{", "("):
        end = _after_bracket(word, start + 1)
        evaluate = _braced if word[start + 1] == "{" else _output_of
        return evaluate(word[start + 2 : end - 1], variables), end
    if name := _NAME.match(word, start + 1):
        return _braced(name[0], variables), name.end()
    return "$", start + 1


def _after_bracket(word: str, start: int) -> int:
    opening, closing = "{}" if word[start] == "{" else "()"
    depth = 0
    for position in range(start, len(word)):
        depth += (word[position] == opening) - (word[position] == closing)
        if depth == 0:
            return position + 1
    return len(word)


def _output_of(command: str, variables: Variables) -> str:
    if command.strip() == "pwd" and "PWD" in variables:
        return variables["PWD"]
    return unknown(f"$({fill(command, variables)})")


def _braced(inside: str, variables: Variables) -> str:
    """Return the value of `${inside}`."""
    match = _BRACED.fullmatch(inside)
    if not match:
        return unknown(f"${{{inside}}}")
    name, operator = match[1], match[2] or ""
    operand = expand(match[3] or "", variables)
    value = variables.get(name, unknown(f"${{{name}}}"))
    if operator.endswith(("-", "=")):
        return operand if operand and not variables.get(name) else value
    if operator.endswith("+") and (is_known(value) or name.endswith("PATH")):
        return operand if value else ""
    if not operator or operator.endswith("?"):
        return value
    if not is_known(value, operand) or len(value) > 1000:
        return unknown(f"${{{inside}}}")
    return _edited(value, operator, operand) or unknown(f"${{{inside}}}")


def _edited(value: str, operator: str, pattern: str) -> str | None:
    """Apply one of the operators #, ##, %, %%, / and //."""
    if operator.startswith("/"):
        old, _, new = pattern.partition("/")
        is_literal = old and not re.search(r"[*?[]|^[#%]", old)
        return value.replace(old, new, -1 if operator == "//" else 1) if is_literal else None
    cuts = range(len(value) + 1)
    for cut in reversed(cuts) if operator in ("##", "%") else cuts:
        head, tail = value[:cut], value[cut:]
        removed, left = (head, tail) if operator.startswith("#") else (tail, head)
        if fnmatchcase(removed, pattern):
            return left
    return value
