"""Parsing a shell script into statements, with tree-sitter's grammar of bash."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# The grammar nests these by the wrong precedence, so they are flattened and grouped again.
_NESTING = ("list", "pipeline", "redirected_statement")
_MAX_NODES = 2000
_SEPARATORS = ("&&", ";")
_TEST = re.compile(r"\[|!|(test|grep|which|command|type|ls) ")
_JOINERS = ("|", "|&", "||", "&")


class UnreadableError(Exception):
    """The script cannot be followed command by command."""


@dataclass
class Statement:
    """What stands between two `&&`, `;` or line ends: a command, a pipeline, an `if` and so on."""

    separator: str
    """The `&&` or `;` before it."""
    nodes: list[Node] = field(default_factory=list)
    """Its commands, with the redirections and the operators between them."""

    @property
    def start(self) -> int:
        return self.nodes[0].start_byte

    @property
    def end(self) -> int:
        return self.nodes[-1].end_byte

    def walk(self, *, into_subshells: bool = False) -> Iterator[Node]:
        """Yield its nodes and all those below them."""
        waiting = list(self.nodes)
        while waiting:
            node = waiting.pop()
            if into_subshells or node.type not in ("subshell", "command_substitution"):
                yield node
                waiting += node.children


def parse(script: str) -> list[Statement]:
    """Return a script's statements. Raise UnreadableError if the grammar does not accept it."""
    root = Parser(_language()).parse(script.encode()).root_node
    if root.has_error:
        raise UnreadableError
    return statements(root.children)


def statements(nodes: Iterable[Node]) -> list[Statement]:
    """Group the nodes of a script or a block into statements."""
    found: list[Statement] = []
    separator, is_joined = ";", False
    flat = list(_flattened(nodes))
    if len(flat) > _MAX_NODES:
        raise UnreadableError
    for index, node in enumerate(flat):
        if node.type in _SEPARATORS:
            separator = node.type
            continue
        # `a && b || c` runs c if a fails too, so the whole chain is one statement.
        is_fallback = node.type == "||" and not is_afterthought(flat[index - 1 : index + 2])
        is_fallback = is_fallback and not _is_only_test_of_chain(found)
        while is_fallback and found[-1].separator == "&&":
            last = found.pop()
            found[-1].nodes += last.nodes
        if not (is_joined or node.type in _JOINERS or node.type.endswith("_redirect")):
            found.append(Statement(separator))
        found[-1].nodes.append(node)
        separator, is_joined = ";", node.type in _JOINERS
    return found


def _is_only_test_of_chain(found: Sequence[Statement]) -> bool:
    """Return whether a chain ends in its only test, as `cd x && [ -x y ] || z` does before `||`."""
    first = max(index for index, each in enumerate(found) if each.separator != "&&")
    tests = [bool(_TEST.match(text(each.nodes[0]))) for each in found[first:]]
    return tests[-1] and not any(tests[:-1]) and text(found[-1].nodes[0]).startswith(("[", "test"))


def is_afterthought(nodes: Sequence[Node]) -> bool:
    """Return whether nodes are `COMMAND || exit 1` or `rm ... || true`, which decide nothing."""
    written = " ".join(map(text, nodes))
    fails = r"exit [1-9]\d*|[({].*\b(exit [1-9]\d*|false)[;\s]*[)}]"
    pattern = rf"(?s).* \|\| ({fails})|(rm |ldconfig).*\|\| (true|:)"
    return len(nodes) == 3 and re.fullmatch(pattern, written) is not None


def branches(node: Node) -> Iterator[tuple[list[Statement], list[Statement]]]:
    """Yield the condition and the body of each branch of an `if`. An `else` has no condition."""
    children = [child for child in node.children[1:] if child.type != "fi"]
    clauses = [child for child in children if child.type in ("elif_clause", "else_clause")]
    own = [child for child in children if child not in clauses]
    then = next((index for index, child in enumerate(own) if child.type == "then"), None)
    if then is None:
        yield [], statements(own)
    else:
        yield statements(own[:then]), statements(own[then + 1 :])
    for clause in clauses:
        yield from branches(clause)


def words(nodes: Iterable[Node]) -> list[str]:
    """Return the words that nodes make. The grammar cuts one such as `a/$B/c-$D` in two."""
    found: list[str] = []
    end = None
    for node in nodes:
        found.append(found.pop() + text(node) if node.start_byte == end else text(node))
        end = node.end_byte
    return found


def text(node: Node) -> str:
    return (node.text or b"").decode()


def _flattened(nodes: Iterable[Node]) -> Iterator[Node]:
    waiting = list(nodes)[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in _NESTING:
            waiting += reversed(node.children)
        elif node.type != "comment":
            yield node


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())
