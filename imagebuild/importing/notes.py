"""The warnings of an import: each place where the recipe may differ from the Dockerfile."""

from collections.abc import Iterator, Mapping, Sequence

from imagebuild.errors import Problem
from imagebuild.importing.plan import Plan
from imagebuild.importing.reading import variables
from imagebuild.importing.reading.actions import Action, is_within
from imagebuild.importing.recognising import effects, finding, prefixes
from imagebuild.importing.recognising.component import Component
from imagebuild.importing.recognising.entries import Entry
from imagebuild.importing.writing import copies
from imagebuild.importing.writing.lines import described
from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.text.secrets import without_credentials, without_secrets


def of_plan(
    plan: Plan, entries: Sequence[Entry], refused: Mapping[Action, str]
) -> Iterator[Problem]:
    yield from _about_arguments(plan)
    yield from _about_kept(plan, entries, refused)
    for component in plan.components:
        where = plan.file.where(component.start.lines[0])
        yield from (Problem(message, where, remedy) for message, remedy in _about(component, plan))
    carried = (piece for piece in plan.order.early if not piece.links_of)
    slow = [n for each in carried if any(map(effects.compiles, each.actions)) for n in each.lines]
    if slow:
        yield Problem(
            f"the build of each later component repeats {described(slow)}",
            plan.file.where(min(slow)),
            "If no component needs those lines, move them to the end and import again.",
        )
    if plan.has_guessed_targets:
        targets = ", ".join(plan.gpu_targets)
        message = f"the Dockerfile names no GPU target, so the recipe has {targets}"
        yield Problem(message, str(plan.file.path), "Set `gpu_targets` to those of your GPUs.")
    installs = [action for action in plan.file.target.history if plan.packages.apt.get(action)]
    if action := next((a for a in installs if "--no-install-recommends" not in a.words), None):
        yield Problem(
            "apt installs recommended packages here, and a recipe's `apt` does not",
            plan.file.where(action.lines[0]),
            "Add those that you rely on, such as ca-certificates for git and wget.",
        )


def _about_arguments(plan: Plan) -> Iterator[Problem]:
    file = plan.file
    read = {name for each in file.actions for name in variables.names_in(each.text)}
    for name in sorted(file.secrets & read):
        yield Problem(
            f"{name} holds a secret, which the recipe leaves out",
            file.where(file.declared[name]),
            "A source is fetched with your own git credentials. For another step that needs the"
            " secret, write a component with `secrets`.",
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
    plan: Plan, entries: Sequence[Entry], refused: Mapping[Action, str]
) -> Iterator[Problem]:
    remedy = "It is built as before. To cache and check it, write it as a component yourself."
    for start, reason in refused.items():
        yield Problem(
            without_secrets(variables.shown(reason)), plan.file.where(start.lines[0]), remedy
        )
    explained = {each.name for each in plan.components}
    explained |= {reason.split()[0] for reason in refused.values()}
    for piece in plan.carried:
        if piece.links_of or not piece.changes_files:
            continue
        where = plan.file.where(piece.lines[0])
        for action in piece.actions:
            for name in sorted(set(finding.named_in(action, entries)) - explained):
                explained.add(name)
                message = f"{name} is kept, because import cannot follow these commands"
                yield Problem(message, where, remedy)
            if without_credentials(action.text) != action.text and "$" not in action.text:
                message = (
                    "this line has a password or a token in a URL, and is carried over with it"
                )
                yield Problem(message, where, "Take it out before you commit the recipe.")
    if lacking := [
        each.lines[0] for each in plan.carried if copies.lacks_files(each, plan.context)
    ]:
        message = (
            f"the context, {plan.context}, lacks the files that are copied on {described(lacking)}"
        )
        remedy = "Put them there, or import again with --context DIR and --force."
        yield Problem(message, plan.file.where(lacking[0]), remedy)


def _about(component: Component, plan: Plan) -> Iterator[tuple[str, str]]:
    name = component.name
    if bundle := component.source.bundle:
        path = plan.context / bundle
        yield (
            f"{name} needs the private file {path.name}",
            f"Build with --source-dir {path.parent}.",
        )
    if component.shared_prefix:
        yield (
            f"{name} is installed in {component.prefix}, with links to its files in"
            f" {component.shared_prefix}, since a component needs a folder of its own",
            f"If nothing looks in {component.shared_prefix} for it, remove the links.",
        )
    if not component.is_present(plan.file.target.history):
        yield (
            f"{name} is now in the image too, and not only in the stage {component.end.stage.name}",
            "Its programs and libraries come first in PATH and LD_LIBRARY_PATH.",
        )
    for variable, value in plan.file.target.state.env.items():
        paths = [path for path in value.split(":") if is_within(path, component.root or "\0")]
        if any(
            path != component.prefix and not prefixes.is_installed(component, path)
            for path in paths
        ):
            yield (
                f"{variable} names the source of {name}, which is no longer in the image",
                f"If anything reads it, point it at {component.prefix}.",
            )
