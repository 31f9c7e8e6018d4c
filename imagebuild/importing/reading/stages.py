"""Reading a Dockerfile into the stages that its target needs, with ARG and ENV resolved."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from imagebuild.errors import UsageError, suggestion
from imagebuild.importing.reading import commands, scripts, variables, withholding
from imagebuild.importing.reading.actions import Action, Scope, StageActions, joined
from imagebuild.importing.reading.variables import Variables
from imagebuild.text import dockerfile
from imagebuild.text.dockerfile import Instruction
from imagebuild.text.secrets import without_credentials

MAX_ACTIONS = 2000
_KEYWORDS = (
    *("ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL"),
    *("MAINTAINER", "ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"),
)
_PLATFORM = {
    f"{side}{name}": value
    for side in ("BUILD", "TARGET")
    for name, value in {"PLATFORM": "linux/amd64", "OS": "linux", "ARCH": "amd64"}.items()
}


@dataclass
class Dockerfile:
    path: Path
    text: str
    stages: list[StageActions] = field(default_factory=list)
    """The target, and before it the stages that it needs."""
    unused: list[StageActions] = field(default_factory=list)
    declared: dict[str, int] = field(default_factory=dict)
    """The first line that declares each ARG."""
    secrets: set[str] = field(default_factory=set)
    """The ARGs whose values are withheld."""
    with_passwords: list[int] = field(default_factory=list)
    """The lines from whose URLs credentials were taken."""
    unset: set[str] = field(default_factory=set)
    """The ARGs that have no default and were given no value."""

    @property
    def target(self) -> StageActions:
        return self.stages[-1]

    @property
    def actions(self) -> list[Action]:
        return [action for stage in self.stages for action in stage.actions]

    def where(self, line: int) -> str:
        return f"{self.path}:{line}"


def read(
    path: Path, text: str, build_args: Variables, target: str | None, public: Collection[str] = ()
) -> Dockerfile:
    """Read a Dockerfile. Raise UsageError if Docker could not build it with these arguments.

    `public` names the ARGs that hold no secret, whatever they look like.
    """
    reader = _read_all(path, text, build_args, public)
    file, stages = reader.file, reader.stages
    if not stages:
        raise UsageError("the file has no FROM", where=path, remedy="Name a Dockerfile.")
    last = reader.stage_called(target) if target else stages[-1]
    if last is None:
        remedy = suggestion(target or "", [stage.name for stage in stages])
        raise UsageError(f"there is no stage '{target}'", where=path, remedy=remedy)
    needed = {last}
    for stage in reversed(stages):
        if stage in needed:
            needed.update(stage.lineage, *(action.reads for action in stage.actions))
    file.stages = [stage for stage in stages if stage in needed]
    file.unused = [stage for stage in stages if stage not in needed]
    for stage in file.stages:
        if error := reader.without_image.get(stage):
            raise error
        if stage is not last:  # Its ONBUILDs have become instructions of the stages after it.
            stage.actions = [action for action in stage.actions if action.keyword != "ONBUILD"]
    return file


def _read_all(
    path: Path, text: str, build_args: Variables, public: Collection[str]
) -> "_StageReader":
    if control := re.search("[\0\1]", text):
        where = f"{path}:{text.count(chr(10), 0, control.start()) + 1}"
        raise UsageError("the file is not text", where=where, remedy="Name a Dockerfile.")
    text, with_passwords = withholding.without_passwords(text)
    doubtful = withholding.of_given(build_args, text)
    file = Dockerfile(path, text, with_passwords=with_passwords)
    reader = _StageReader(file, build_args, doubtful.difference(public), public)
    for instruction in dockerfile.instructions(text):
        try:
            reader.add(instruction)
        except (OverflowError, RecursionError):
            message = "a value is longer than 128 KiB, or is nested too deeply"
            where = reader.file.where(instruction.lines[0][0])
            raise UsageError(message, where=where, remedy="Move it into a file.") from None
    return reader


@dataclass
class _StageReader:
    file: Dockerfile
    build_args: Variables
    doubtful: Collection[str]
    """The build arguments whose values are withheld."""
    public: Collection[str]
    stages: list[StageActions] = field(default_factory=list)
    global_args: dict[str, str] = field(default_factory=lambda: dict(_PLATFORM))
    without_image: dict[StageActions, UsageError] = field(default_factory=dict)
    size: int = 0

    def add(self, instruction: Instruction) -> None:
        keyword, where = instruction.keyword, self.file.where(instruction.lines[0][0])
        if keyword not in _KEYWORDS or not instruction.words:
            message = "this line is not a whole Dockerfile instruction"
            remedy = "Check the line, and that the line before it does not lack a backslash."
            raise UsageError(message, where=where, remedy=remedy)
        if keyword == "FROM":
            self._start(instruction)
        elif self.stages:
            stage = self.stages[-1]
            actions = list(self._actions(instruction, stage))
            stage.actions += actions
            self.size += len(actions) or 1
        elif keyword == "ARG":
            self.global_args |= self._declare(instruction, self.global_args)
        else:
            raise UsageError(f"{keyword} comes before any FROM", where=where, remedy="Move it.")
        if self.size > MAX_ACTIONS:
            message = f"the file has more commands than the limit of {MAX_ACTIONS}"
            raise UsageError(message, where=where, remedy="Move some of them into a script.")

    def stage_called(self, name: str) -> StageActions | None:
        for number, stage in enumerate(self.stages):
            if name.lower() in (stage.name, str(number)):
                return stage
        return None

    def _start(self, instruction: Instruction) -> None:
        line, (written, *rest) = instruction.lines[0][0], instruction.words
        known = dict.fromkeys(variables.names_in(written), "") | self.global_args
        image = variables.expand(written, known)
        name = rest[1].lower() if len(rest) == 2 else f"stage-{len(self.stages)}"
        stage = StageActions(name, line, image, _flags(instruction, known).get("platform"))
        if parent := self.stage_called(image):
            stage = StageActions(name, line, parent.image, parent.platform, parent, parent.state)
        elif not re.fullmatch(r"\w[\w./:@-]*\w|\w", image) or re.search(r"[:/][-/:]", image):
            empty = [each for each in sorted(variables.names_in(written)) if not known[each]]
            hidden = [each for each in self.doubtful if each in variables.names_in(image)]
            wanted = [f"--build-arg {each}=VALUE" for each in empty]
            wanted += (f"--public-arg {each}" for each in sorted(hidden))
            self.without_image[stage] = UsageError(
                f"FROM {written} names no image",
                where=self.file.where(line),
                remedy=f"Add {' '.join(wanted)}." if wanted else "Check its name.",
            )
        self.stages.append(stage)
        self.size += 1
        for trigger in parent.triggers if parent else ():
            self.add(trigger)

    def _declare(self, instruction: Instruction, known: Variables) -> dict[str, str]:
        """Return the values of the ARGs that an instruction declares."""
        values: dict[str, str] = {}
        for word in variables.split(scripts.arguments_of(instruction)):
            name, has_default, default = word.partition("=")
            self.file.declared.setdefault(name, instruction.lines[0][0])
            if name in self.build_args:
                value = self.build_args[name]
            elif has_default:
                value = variables.expand(default, {**known, **values})
            elif name in self.global_args:
                value = self.global_args[name]
            elif not (value := known.get(name, "")):
                self.file.unset.add(name)
            if name in self.doubtful:
                values[name] = variables.unknown(f"${{{name}}}")
            elif name in self.public:
                values[name] = without_credentials(value)
            else:
                values[name] = variables.withheld(name, value)
            if values[name] != value:
                self.file.secrets.add(name)
        return values

    def _actions(self, instruction: Instruction, stage: StageActions) -> Iterator[Action]:
        """Yield an instruction's actions, and give the stage the state that it leaves."""
        state = stage.state
        # Until a stage declares one of the file's first ARGs again, that is empty there.
        known = {**dict.fromkeys(self.global_args, ""), **state.variables}
        arguments = scripts.arguments_of(instruction)
        words = scripts.json_form(instruction) or variables.split(arguments)
        action = Action(
            instruction,
            stage,
            state,
            instruction.line_numbers,
            arguments,
            tuple(variables.expand(word, known) for word in words),
            variables.fill(arguments, known),
            _flags(instruction, known),
            tuple(self._stages_read(instruction, {**self.global_args, **state.variables})),
        )
        match instruction.keyword:
            case "ARG":
                stage.state = replace(
                    state, args={**state.args, **self._declare(instruction, known)}
                )
            case "WORKDIR":
                folder = variables.expand(arguments, known)
                stage.state = replace(state, workdir=_entered(state.workdir, folder))
                yield replace(action, words=(stage.state.workdir,))
            case "USER":
                stage.state = replace(state, user=action.words[0])
                yield action
            case "SHELL":
                stage.state = replace(state, shell=tuple(words))
                yield action
            case "ENV" | "LABEL":
                yield from _pairs(action, known)
            case "RUN":
                script = scripts.of_run(instruction, state.shell)
                scope = Scope(script.shell, state.workdir, known)
                filled = variables.fill(script.text, known)
                text = script.written()
                run = replace(action, words=(), text=text, filled=filled, scope=scope)
                run = replace(run, script=text, run_by=script.shell)
                yield from commands.split(run, script) if variables.is_known(run.cwd) else [run]
            case "ONBUILD":
                stage.triggers.append(_trigger(instruction))
                yield action
            case _:
                yield action

    def _stages_read(self, instruction: Instruction, known: Variables) -> Iterator[StageActions]:
        for flag in instruction.flags:
            found = re.search(r"\bfrom=([^,]+)", variables.expand(flag, known))
            if found and (stage := self.stage_called(found[1])):
                yield stage


def _pairs(action: Action, known: Variables) -> Iterator[Action]:
    """Yield an action for each variable of an ENV or a LABEL. Its words are the name and value."""
    written = variables.split(action.text)
    if "=" not in written[0]:  # The old form: ENV NAME the value
        written = [f"{written[0]}={action.text.removeprefix(written[0]).strip()}"]
    for pair in written:
        name, _, value = variables.expand(pair, known).partition("=")
        if action.keyword == "ENV":
            state = action.stage.state
            action.stage.state = replace(state, env={**state.env, name: value})
        text = pair if len(variables.split(pair)) == 1 else f"{name}={variables.quoted(value)}"
        yield replace(action, text=text, words=(name, value), filled=value)


def _entered(workdir: str, folder: str) -> str:
    """Return the directory after a WORKDIR. A variable at its start is taken to be absolute."""
    return folder if folder.startswith(variables.UNKNOWN) else joined(workdir, folder)


def _flags(instruction: Instruction, known: Variables) -> Mapping[str, str]:
    pairs = (variables.expand(flag[2:], known).partition("=") for flag in instruction.flags)
    return {name: value for name, _, value in pairs}


def _trigger(onbuild: Instruction) -> Instruction:
    """Return the instruction that an ONBUILD adds to the stages that start from its own."""
    text = re.sub(r"(?im)^\s*ONBUILD\s+", "", onbuild.text, count=1)
    comments = re.findall(r"(?m)\A(?:[ \t]*(?:#.*)?\n)*", text)[0]
    padding = "\n" * (onbuild.lines[0][0] - 1)  # So that its lines keep their numbers.
    trigger = next(dockerfile.instructions(padding + text.removeprefix(comments)), onbuild)
    return replace(trigger, text=trigger.text.lstrip("\n"))
