"""The warnings of an import: each place where the recipe may differ from the Dockerfile."""

from collections.abc import Iterator, Mapping, Sequence

from imagebuild.errors import Problem
from imagebuild.importing.plan import ImportPlan
from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action
from imagebuild.importing.recognising import effects, finding
from imagebuild.importing.recognising.component import HOLDS_TARGETS, FoundComponent
from imagebuild.importing.recognising.entries import KnownEntry
from imagebuild.importing.writing import copies, exceptions
from imagebuild.importing.writing.lines import described
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.text.secrets import without_secrets


def of_plan(
    plan: ImportPlan, entries: Sequence[KnownEntry], refused: Mapping[Action, str]
) -> Iterator[Problem]:
    yield from _about_arguments(plan)
    yield from _about_kept(plan, entries, refused)
    for component in plan.components:
        where = plan.file.where(component.start.lines[0])
        yield from (Problem(message, where, remedy) for message, remedy in _about(component, plan))
    carried = plan.order.early
    slow = [n for each in carried if any(map(effects.compiles, each.actions)) for n in each.lines]
    if slow:
        yield Problem(
            f"the build of each later component repeats {described(slow)}",
            plan.file.where(min(slow)),
            "If no component needs those lines, move them to the end and import again.",
        )
    for piece in carried:
        names = (name for each in piece.actions for name in variables.names_in(each.filled))
        if name := next(filter(HOLDS_TARGETS.search, names), None):
            yield Problem(
                f"this line does not get {name} from the base, if that holds GPU targets",
                plan.file.where(piece.lines[0]),
                "Set it with ENV, and import again.",
            )


def _about_arguments(plan: ImportPlan) -> Iterator[Problem]:
    file = plan.file
    read = {name for each in file.actions for name in variables.names_in(each.text)}
    for name in sorted(file.secrets):
        yield Problem(
            f"{name} holds a secret, or may, so the recipe leaves that out",
            file.where(file.declared[name]),
            f"If it is no secret, import again with --public-arg {name} and --force. A source is"
            " fetched with your own git credentials. For another step that needs the secret,"
            " write a component with `secrets`.",
        )
    for line in file.with_passwords:
        yield Problem(
            "this line has a password or a token in a URL, which the recipe leaves out",
            file.where(line),
            "A source is fetched with your own git credentials. For another step, write a"
            " component with `secrets`.",
        )
    if STACK_ARGUMENT in read.intersection(file.declared):
        yield Problem(
            f"the Dockerfile has an ARG {STACK_ARGUMENT}, which imagebuild sets to an image's name",
            file.where(file.declared[STACK_ARGUMENT]),
            "Rename it, and import again.",
        )
    if unset := sorted((file.unset - file.secrets) & read):
        yield Problem(
            f"these ARGs have no value, and were taken to be empty: {', '.join(unset)}",
            file.where(file.declared[unset[0]]),
            "If your builds set them, import again with --build-arg NAME=VALUE and --force.",
        )


def _about_kept(
    plan: ImportPlan, entries: Sequence[KnownEntry], refused: Mapping[Action, str]
) -> Iterator[Problem]:
    remedy = "It is built as before. To cache and check it, write it as a component yourself."
    for start, reason in refused.items():
        yield Problem(
            without_secrets(variables.shown(reason)), plan.file.where(start.lines[0]), remedy
        )
    explained = {each.name for each in plan.components}
    explained |= {reason.split()[0] for reason in refused.values()}
    for piece in plan.carried:
        if not piece.changes_files:
            continue
        where = plan.file.where(piece.lines[0])
        for action in piece.actions:
            for name in sorted(set(finding.named_in(action, entries)) - explained):
                explained.add(name)
                message = f"{name} is kept, because import cannot follow these commands"
                yield Problem(message, where, remedy)
    if lacking := [
        each.lines[0] for each in plan.carried if copies.lacks_files(each, plan.context)
    ]:
        message = (
            f"the context, {plan.context}, lacks the files that are copied on {described(lacking)}"
        )
        remedy = "Put them there, or import again with --context DIR and --force."
        yield Problem(message, plan.file.where(lacking[0]), remedy)


def _about(component: FoundComponent, plan: ImportPlan) -> Iterator[tuple[str, str]]:
    name = component.name
    if bundle := component.source.bundle:
        path = plan.context / bundle
        yield (
            f"{name} needs the private file {path.name}",
            f"Build with --source-dir {path.parent}.",
        )
    if not component.commands:
        yield (
            f"{name} is installed as the catalogue does it: only its packages, with those that they"
            " need, in place of the base's, and held at their version",
            f"`imagebuild render` shows the script. To run these lines instead, remove {name} and"
            " put them in your own Dockerfile.",
        )
    elif component.source.entry.spec.gpu and not component.gpu_targets:
        yield (
            f"the Dockerfile names no GPU target for {name}, and its build sees none of the base's",
            "It compiles for its own defaults. To choose, pass the targets in its `build`.",
        )
    if component.missed:
        yield (
            f"the image does not get {' or '.join(component.missed)}, from which {name} is built",
            "No later line needs that. To keep a folder, take its `--without` out of `build`.",
        )
    for pattern, reason in exceptions.of(component, plan).items():
        yield (
            f"{reason}, so the image check passes over {pattern}",
            "To have it checked, mend that and remove the path from `check_exceptions`.",
        )
