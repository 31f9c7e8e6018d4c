"""Writing the Dockerfile of the pieces that are built on the stack."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import (
    DEFAULT_SHELL,
    Action,
    StageActions,
    State,
    before,
)
from imagebuild.importing.reading.stages import Dockerfile
from imagebuild.importing.recognising import fetching
from imagebuild.importing.recognising.component import FoundComponent
from imagebuild.importing.writing import copies
from imagebuild.importing.writing.lines import described
from imagebuild.importing.writing.pieces import Piece
from imagebuild.recipe.spec import ImageSpec
from imagebuild.text import dockerfile
from imagebuild.text.quoting import for_dockerfile

STATE_KEYWORDS = ("USER", "WORKDIR", "SHELL")
_STACK = "imagebuild-stack"


@dataclass
class _Written:
    """The text of one stage so far, and the state that it has set."""

    lines: list[str] = field(default_factory=list)
    args: dict[str, str] = field(default_factory=dict)
    workdir: str = State.workdir
    user: str | None = None
    shell: tuple[str, ...] = DEFAULT_SHELL


def text(
    file: Dockerfile,
    pieces: Mapping[StageActions, Sequence[Piece]],
    components: Sequence[FoundComponent],
    start: ImageSpec,
) -> str:
    """Return the Dockerfile. `start` is the recipe's `image`, which the stack has already."""
    main = file.target.lineage
    read = {stage for each in pieces.values() for piece in each for stage in piece.first.reads}
    on_stack = _Written(workdir=start.workdir or State.workdir, user=start.user)
    written: dict[StageActions, _Written] = {}
    for stage, own in pieces.items():
        root = on_stack if stage in main else _Written()
        parent = written[stage.parent] if stage.parent else root
        name = f" AS {stage.name}" if stage in read or stage is not file.target else ""
        out = written[stage] = replace(parent, lines=["", _from(stage, main) + name], args={})
        # A stage that does not start from the stack takes its components from there.
        lacking = [] if stage.lineage[0] in main else list(components)
        for piece in own:
            out.lines += _copies_from_stack(lacking, [*before(piece.first), piece.first], stage)
            _add(out, piece, file)
        out.lines += _copies_from_stack(lacking, stage.history, stage)
    _enter(written[file.target], file.target.state)

    lines = [line for each in written.values() for line in each.lines][1:]
    if any(_STACK in line for line in lines):
        lines = [f"FROM ${{STACK}} AS {_STACK}", "", *lines]
    comment = f"# The lines of {file.path.name} that the recipe has no words for."
    return "\n".join([*_directives(file.text), comment, "ARG STACK", *lines, ""])


def ignore_file(pieces: Sequence[Piece], original: str) -> str | None:
    """Return rules that leave in the context only what the pieces use, if they use anything."""
    used = [source for piece in pieces for source in copies.sources_of(piece)]
    used += (source for piece in pieces for source, _ in fetching.mounts(piece.first))
    if not used:
        return None
    is_all = "." in used or not variables.is_known(*used)
    own = [] if is_all else ["*", *(f"!{path}" for path in dict.fromkeys(used))]
    return "\n".join(["# The files that the Dockerfile beside this one copies.", *own, original])


def _directives(original: str) -> Iterator[str]:
    """Yield the parser directives that still matter. The usual `syntax` is every builder's own."""
    head = re.match(r"(?:#\s*\w+\s*=.*\n)*", original)
    for line in head[0].splitlines() if head else ():
        if not re.fullmatch(
            r"(?i)#\s*syntax\s*=\s*(docker\.io/)?docker/dockerfile:[\d.]+\s*", line
        ):
            yield line


def _from(stage: StageActions, main: Sequence[StageActions]) -> str:
    if stage.parent:
        return f"FROM {stage.parent.name}"
    if stage in main:
        return "FROM ${STACK}"
    platform = f"--platform={stage.platform} " if stage.platform else ""
    return f"FROM {platform}{stage.image}"


def _copies_from_stack(
    lacking: list[FoundComponent], history: Sequence[Action], stage: StageActions
) -> list[str]:
    """Return a COPY for each component that a stage has by now, and take it out of `lacking`."""
    own = [action for action in history if action.stage is stage]
    arrived = [each for each in lacking if each.is_present(own)]
    lacking[:] = [each for each in lacking if each not in arrived]
    return [f"COPY --from={_STACK} {each.prefix} {each.prefix}" for each in arrived]


def _add(out: _Written, piece: Piece, file: Dockerfile) -> None:
    action = piece.first
    if piece.keyword == "WORKDIR":  # It also makes the folder.
        _enter_folder(out, action.words[0])
    if piece.keyword in STATE_KEYWORDS:
        return
    out.lines += (
        ["", f"# {described(piece.lines)}"] if piece.lines and piece.keyword != "ENV" else []
    )
    for name, value in piece.state.args.items():
        if piece.reads(name) and out.args.get(name) != value:
            out.args[name] = value
            is_empty = not value or (name in file.secrets and not variables.is_known(value))
            out.lines.append(f"ARG {name}" if is_empty else f"ARG {name}={_value(value)}")
    if piece.changes_files:
        _enter(out, piece.state)
    out.lines.append(_instruction(piece, dockerfile.escape_of(file.text)))


def _enter(out: _Written, state: State) -> None:
    if state.user and state.user != out.user:
        out.user = state.user
        out.lines.append(f"USER {variables.shown(state.user)}")
    _enter_folder(out, state.workdir)
    if state.shell != out.shell:
        out.shell = state.shell
        out.lines.append(f"SHELL {json.dumps(state.shell)}")


def _enter_folder(out: _Written, folder: str) -> None:
    if folder != out.workdir:
        is_relative = not folder.startswith(("/", variables.UNKNOWN))
        step = posixpath.relpath(folder, out.workdir) if is_relative else folder
        out.workdir = folder
        out.lines.append(f"WORKDIR {variables.shown(step)}")


def _instruction(piece: Piece, escape: str) -> str:
    action = piece.first
    if piece.keyword in ("ENV", "LABEL"):
        return f"{piece.keyword} {action.text}"
    if piece.keyword != "RUN" and piece.repairs:
        return f"RUN {'; '.join(piece.repairs)}\n{_instruction(replace(piece, repairs=()), escape)}"
    if piece.is_whole and not piece.repairs:
        return _with_stage_names(
            re.sub(r"\A(\s*#.*\n|\s*\n)*", "", action.instruction.text).rstrip(), action
        )
    flags = _with_stage_names("".join(f"{flag} " for flag in action.instruction.flags), action)
    script = piece.script
    if piece.shell != piece.state.shell or re.search(r"(?<!\\)\n", script):
        return f"RUN {flags}{json.dumps([*piece.shell, script])}"
    return f"RUN {flags}" + script.replace("\\\n", f"{escape}\n")


def _with_stage_names(written: str, action: Action) -> str:
    """Name the stage that an instruction reads, since its number may have changed."""
    for stage in action.reads[:1] if len(action.reads) == 1 else ():
        written = re.sub(
            r"(?<=\bfrom=)(\d+|\$[\w{}]+|[\w-]*\$[\w{}-]+)(?=[\s,])", stage.name, written, count=1
        )
    return written


def _value(value: str) -> str:
    return for_dockerfile(value) if variables.is_known(value) else variables.quoted(value)
