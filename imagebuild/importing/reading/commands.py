"""Splitting a RUN into commands, each with the directory and the variables that it would have."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from tree_sitter import Node

from imagebuild.importing.reading import conditions, shell, variables
from imagebuild.importing.reading.actions import Action, Scope, absolute, joined
from imagebuild.importing.reading.scripts import ShellText
from imagebuild.importing.reading.shell import Statement, UnreadableError

SHELLS = ("sh", "bash", "dash")
MOVES = ("cd", "pushd", "popd")
SETUP = ("set", "shopt", "export", "unset", "source", ".", "umask", "ulimit", "=")
"""The commands that change their shell. `=` stands for an assignment."""

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_WRAPPERS = {"sudo": ("-E", "-H", "-n"), "env": (), "time": (), "nice": (), "command": ()}
_ASSIGNING = ("variable_assignment", "variable_assignments", "declaration_command", "unset_command")
_PIPELINE = ("command", "|", "|&", "file_redirect")
_UNFOLLOWED = (*MOVES, "eval", "trap", "exec", "alias")


def split(run: Action, script: ShellText) -> list[Action]:
    """Return an action for each statement of a RUN, or `run` itself if it cannot be followed."""
    if posixpath.basename(script.shell[0]) not in SHELLS:
        return [run]
    try:
        reader = _ShellReader(run, script, run.scope)
        actions = list(reader.read(shell.parse(script.text), ";"))
    except UnreadableError:
        return [run]
    return actions or [replace(run, words=("true",), filled="")]  # No branch of its `if` runs.


@dataclass
class _ShellReader:
    """Follows one shell through its statements."""

    run: Action
    script: ShellText
    scope: Scope
    numbers: Iterator[int] = field(default_factory=lambda: count(1))
    previous: str | None = None
    """The directory that `cd -` goes back to."""
    pushed: list[str] = field(default_factory=list)
    has_exited: bool = False

    @property
    def known(self) -> variables.Variables:
        home = {"HOME": "/root"} if self.run.state.is_root else {}
        return {**home, **self.scope.variables, "PWD": absolute(self.scope.cwd)}

    def read(self, statements: Sequence[Statement], first_separator: str) -> Iterator[Action]:
        for index, statement in enumerate(statements):
            if self.has_exited:
                return
            if _is_gate(statement, statements[index + 1 :]):
                raise UnreadableError
            yield from self._read(statement, statement.separator if index else first_separator)

    def _read(self, statement: Statement, separator: str) -> Iterator[Action]:
        node, is_alone = statement.nodes[0], len(statement.nodes) == 1
        if is_alone and node.type == "if_statement" and (body := self._branch(node)) is not None:
            yield from self.read(body, separator)
        elif conditions.skips_rest(statement, self.known):
            return
        elif re.fullmatch(r"exit( 0)?", shell.text(node)):
            self.has_exited = True
        elif is_alone and node.type == "subshell":
            inner = self._inner(self.script, self.scope.shell)
            yield from inner.read(shell.statements(node.children[1:-1]), separator)
        else:
            action = self._action(statement, separator)
            if is_alone and (script := _inline_script(action)):
                inner = self._inner(script, script.shell)
                for each in inner.read(shell.parse(script.text), separator):
                    yield replace(each, lines=action.lines)
            else:
                yield action
                self._apply(action, statement)

    def _inner(self, script: ShellText, program: tuple[str, ...]) -> "_ShellReader":
        scope = replace(self.scope, shell=program, number=next(self.numbers))
        return _ShellReader(self.run, script, scope, self.numbers)

    def _branch(self, node: Node) -> list[Statement] | None:
        """Return the statements that an `if` would run, or None if only a build could tell."""
        for condition, body in shell.branches(node):
            holds = conditions.decide(condition, self.known)
            if holds is not False:
                return body if holds else None
        return []

    def _action(self, statement: Statement, separator: str) -> Action:
        text = self.script.written(statement.start, statement.end)
        nodes = list(statement.walk(into_subshells=True))
        action = replace(
            self.run,
            lines=self.script.lines_of(statement.start, statement.end),
            text=text,
            filled=variables.fill(text, self.known),
            scope=self.scope,
            separator=separator,
            outputs=tuple(self._outputs(nodes)),
        )
        own = (
            statement.nodes[:-2] if shell.is_afterthought(statement.nodes[-3:]) else statement.nodes
        )
        types = {node.type for node in own}
        if len(statement.nodes) == 1 and types.issubset(_ASSIGNING):
            words = self._words(statement.nodes[0])
            return replace(action, words=("=", *words) if "=" in words[0] else tuple(words))
        if "command" not in types or not types.issubset(_PIPELINE):
            inside = (_unwrapped(self._words(node))[1] for node in nodes if node.type == "command")
            return replace(action, inside=tuple(inside))
        first, *rest = (self._words(node) for node in own if node.type == "command")
        assignments, command = _unwrapped(first)
        return replace(
            action,
            assignments=assignments,
            words=command or ("=", *first),
            piped_to=tuple(_unwrapped(each)[1] for each in rest),
        )

    def _words(self, command: Node) -> list[str]:
        words: list[str] = []
        parts = [command] if command.type == "variable_assignment" else command.children
        for word in shell.words(parts):
            is_leading = all(_ASSIGNMENT.match(each) or each == "export" for each in words)
            if is_leading and _ASSIGNMENT.match(word):
                words.append(variables.expand(word, self.known))
            elif re.search(r"(?<!\$)\{[^{}]*,[^{}]*\}", word) and not re.search("['\"]", word):
                words.append(variables.unknown(word))  # Only bash makes several words of it.
            else:
                words += variables.fields(re.sub(r"^~(?=/|$)", "$HOME", word), self.known)
        return words

    def _outputs(self, nodes: Sequence[Node]) -> Iterator[str]:
        for node in nodes:
            for word in shell.words(node.children_by_field_name("destination"))[:1]:
                file = variables.expand(word, self.known)
                if not re.fullmatch(r"\d|/dev/\w+", file):
                    yield file

    def _apply(self, action: Action, statement: Statement) -> None:
        """Change the scope as the statement changes its shell."""
        if action.program in MOVES:
            self.scope = replace(self.scope, cwd=self._directory_after(action))
            return
        nodes = list(statement.walk())
        programs = {shell.text(node) for node in nodes if node.type == "command_name"}
        defines_function = any(node.type == "function_definition" for node in nodes)
        may_succeed_early = re.search(r"\bexit(\s+0|\s*(;|}|$))", action.text)
        if defines_function or may_succeed_early or not programs.isdisjoint(_UNFOLLOWED):
            raise UnreadableError
        if action.program in SETUP:
            self.scope = _after_setup(self.scope, action)
        elif not action.words or statement.nodes[0].type in _ASSIGNING:
            # Later commands would need what it assigns, so they cannot be parted from it.
            assigns = (node for node in nodes if node.type == "variable_assignment")
            if any(node.parent and node.parent.type != "command" for node in assigns):
                raise UnreadableError

    def _directory_after(self, action: Action) -> str:
        previous, self.previous = self.previous, self.scope.cwd
        if action.program == "popd" and self.pushed:
            return self.pushed.pop()
        if action.words == ("cd", "-") and previous:
            return previous
        if len(action.operands) != 1 or not variables.is_known(*action.words):
            raise UnreadableError
        if action.program == "pushd":
            self.pushed.append(self.scope.cwd)
        return joined(self.scope.cwd, action.operands[0])


def _is_gate(statement: Statement, rest: Sequence[Statement]) -> bool:
    """Return whether a test skips the commands after it, and the script then goes on."""
    separators = [each.separator for each in rest]
    is_test = re.match(r"\[|test ", shell.text(statement.nodes[0]))
    return bool(is_test) and separators[:1] == ["&&"] and ";" in separators


def _after_setup(scope: Scope, action: Action) -> Scope:
    assigned, exported = dict(scope.variables), set(scope.exported)
    for word in action.operands:
        name, is_assigned, value = word.partition("=")
        if is_assigned or action.program == "unset":
            assigned[name] = value
        if action.program == "export":
            exported.add(name)
    setup = (*scope.setup, action.text)
    return replace(scope, variables=assigned, exported=frozenset(exported), setup=setup)


def _unwrapped(words: list[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return a command's own variables, and its words without a leading `sudo`, `env` or `sh`."""
    assignments = {}
    allowed: tuple[str, ...] = ()
    while words:
        if assignment := _ASSIGNMENT.fullmatch(words[0]):
            assignments[assignment[1]] = assignment[2]
        elif words[0] in _WRAPPERS:
            allowed = _WRAPPERS[words[0]]
        elif words[0] not in allowed:
            break
        words = words[1:]
    if len(words) > 1 and posixpath.basename(words[0]) in SHELLS and words[1][:1] != "-":
        words = [posixpath.join(".", words[1]), *words[2:]]
    return assignments, tuple(words)


def _inline_script(action: Action) -> ShellText | None:
    """Return the script of `bash -c '...'`."""
    if action.program not in SHELLS or len(action.words) < 3 or action.assignments:
        return None
    *program, script = action.words
    if not re.fullmatch(r"-[a-z]*c", program[-1]) or not variables.is_known(script):
        return None
    return ShellText(((action.lines[0], script),), tuple(program))
