"""Turning a Dockerfile into the files of a recipe that lints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from imagebuild.errors import Problem, RecipeError, UsageError
from imagebuild.importing import notes, plan
from imagebuild.importing.plan import ImportPlan
from imagebuild.importing.reading.actions import BASE_WORKDIR, DEFAULT_SHELL, Action
from imagebuild.importing.reading.stages import Dockerfile
from imagebuild.importing.recognising import entries
from imagebuild.importing.recognising.component import KeptError
from imagebuild.importing.writing import recipe, remainder
from imagebuild.importing.writing.components import relative
from imagebuild.importing.writing.document import Commented, Data
from imagebuild.importing.writing.lines import described
from imagebuild.recipe.loading.files import Edited, read_text
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.spec import ImageSpec

_BROKEN_RULE = re.compile(r"`allow: \[([\w.-]+)\]`")


@dataclass(frozen=True)
class Translation:
    files: Mapping[Path, bytes]
    components: dict[str, str]
    """The version or the ref of each component that was recognised."""
    kept: list[int]
    warnings: list[Problem]


def translate(file: Dockerfile, context: Path, project: Project, path: Path) -> Translation:
    """Return the recipe `path` and the files beside it. Nothing is written."""
    if file.target.image == "scratch":
        where = file.where(file.target.line)
        stages = [each for each in (*file.stages, *file.unused) if each.image != "scratch"]
        names = ", ".join(each.name for each in sorted(stages, key=lambda each: each.line))
        remedy = f"Name the stage that you run, with --target: {names}." if names else None
        raise UsageError("the last stage has no base image", where=where, remedy=remedy)
    known = entries.of_catalog(project.catalog)
    refused: dict[Action, str] = {}
    allowed: dict[str, Problem] = {}
    while True:  # Each round but the last refuses a component or allows a rule.
        try:
            planned = plan.make(file, known, context, refused)
            files = _files(planned, project, path, list(allowed))
            [stack] = project.seen_through(Edited(project.files, files)).load(path).stacks
        except KeptError as error:
            refused[error.start] = str(error)
        except RecipeError as error:
            if rules := _broken_rules(error.problems):
                allowed |= rules
            else:
                kept = _to_keep(planned, files[path].decode(), error)
                refused[kept.start], allowed = str(kept), {}
        else:
            releases = {each.name: each.source.release for each in planned.components}
            warnings = [*notes.of_plan(planned, known, refused), *allowed.values(), *stack.warnings]
            return Translation(files, releases, planned.kept, list(dict.fromkeys(warnings)))


def _files(
    planned: ImportPlan, project: Project, path: Path, allow: Sequence[str]
) -> dict[Path, bytes]:
    texts: dict[Path, str] = {}
    keys: dict[str, Data] = {}
    pieces = [piece for each in planned.remainder.values() for piece in each]
    if _needs_dockerfile(planned):
        own = path.with_suffix("") / "Dockerfile"
        texts[own] = remainder.text(
            planned.file,
            planned.remainder,
            planned.components,
            ImageSpec.model_validate(planned.settings.image),
        )
        lines = plan.lines_of(pieces)
        comment = f"Carried over, and built last: {described(lines)}" if lines else "Built last"
        keys["dockerfile"] = Commented(comment, relative(own, path.parent))
        if rules := remainder.ignore_file(pieces, _ignore_rules(planned, project)):
            texts[own.with_name("Dockerfile.dockerignore")] = rules
            keys["context"] = relative(planned.context, path.parent)
    has_schema = project.files.is_file(path.with_name("recipe.schema.json"))
    text = recipe.text(planned, path.parent, keys, allow)
    texts = {path: recipe.SCHEMA_COMMENT + text if has_schema else text, **texts}
    return {file: text.encode() for file, text in texts.items()}


def _needs_dockerfile(planned: ImportPlan) -> bool:
    """Return whether any piece is left, or any setting that the recipe's `image` lacks."""
    state, image = planned.file.target.state, planned.settings.image
    keywords = {piece.keyword for each in planned.remainder.values() for piece in each}
    in_recipe = (image.get("user"), image.get("workdir", BASE_WORKDIR), DEFAULT_SHELL)
    is_set = in_recipe == (state.user, state.workdir, state.shell)
    return bool(keywords - {"USER", "SHELL"}) or not is_set


def _ignore_rules(planned: ImportPlan, project: Project) -> str:
    """Return the text of the ignore file that Docker would use for the original."""
    original = planned.file.path
    choices = (
        original.with_name(f"{original.name}.dockerignore"),
        planned.context / ".dockerignore",
    )
    found = next(filter(project.files.is_file, choices), None)
    return read_text(project.files, found).text if found else ""


def _broken_rules(problems: Sequence[Problem]) -> dict[str, Problem]:
    """Return the version rules among `problems`, as warnings. The Dockerfile breaks them too."""
    rules = {}
    for problem in problems:
        if rule := _BROKEN_RULE.search(problem.remedy or ""):
            advice = (problem.remedy or "").partition(" To override")[0]
            remedy = f"{advice} The imported recipe lists the rule under `allow`."
            rules[rule[1]] = Problem(problem.message, None, remedy)
    return rules


def _to_keep(planned: ImportPlan, text: str, error: RecipeError) -> KeptError:
    """Return the component that the recipe cannot hold. Raise UsageError if it has none."""
    problem = error.problems[0]
    line = re.search(r":(\d+)$", problem.where or "")
    above = "\n".join(text.split("\n")[: int(line[1])]) if line else ""
    names = re.findall(r"(?m)^  ([\w-]+):$", above)[-1:]
    if not planned.components:
        message = f"the Dockerfile makes no valid recipe: {problem.message}"
        raise UsageError(message, where=planned.file.path, remedy=problem.remedy)
    culprit = next(
        (each for each in planned.components if each.name in names), planned.components[-1]
    )
    return KeptError(culprit.name, culprit.start, f"as a component: {problem.message}")
