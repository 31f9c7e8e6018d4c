"""`imagebuild diff`."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.commands.options import Argument, StrPath
from imagebuild.errors import UsageError
from imagebuild.pipeline import affected, loading, sides
from imagebuild.recipe.loading.project import Project
from imagebuild.report import difference
from imagebuild.results.recipes import Diff
from imagebuild.update.differences import between


@dataclass(frozen=True)
class DiffRequest(requests.InProject):
    """No image is pulled.

    Examples:
      imagebuild diff v25.10-ainic v25.11-ainic
      imagebuild diff v25.11-ainic@main v25.11-ainic
      imagebuild diff --changed-since origin/main --markdown
      imagebuild diff registry.example.org/ml/primus:v25.11-ainic v25.11-ainic
    """

    a: Annotated[
        StrPath | None, Argument("RECIPE, RECIPE@REVISION or an image.", "A", names_a_recipe=True)
    ] = None
    b: Annotated[
        StrPath | None, Argument("The other side, in the same forms.", "B", names_a_recipe=True)
    ] = None
    _: KW_ONLY
    changed_since: requests.ChangedSince = None


def run(request: DiffRequest, caller: Caller) -> Answer[Diff]:
    error = None
    if request.a and request.b and request.changed_since is None:
        found = _of_two(str(request.a), str(request.b), request.open_project(caller), caller)
    elif request.changed_since is not None and not request.a and not caller.is_program:
        loaded = request.load(caller, None, every=True)
        found, error = list(affected.since(loaded, request.changed_since)), loaded.error
    else:
        message = "give A and B" if caller.is_program else "give A and B, or --changed-since"
        raise UsageError(message, remedy="See `imagebuild diff --help`.")

    text: list[str] = []
    markdown: list[str] = []
    for each in found:
        text += [f"{each.a} -> {each.b}", *difference.lines(each)]
        markdown += [*difference.markdown(each), ""]
    none = [f"no recipe has changed since {request.changed_since}"]
    first = next(iter(found), Diff("", "", [], [], [], []))
    answer = Answer(first, text or none, error, {"diffs": found}, summary=markdown)
    return replace(answer, formats={"markdown": replace(answer, text=markdown or none)})


def _of_two(a: str, b: str, project: Project, caller: Caller) -> list[Diff]:
    both = sides.find(caller.emit, project, a), sides.find(caller.emit, project, b)
    pairs = list(sides.paired(*both))
    if caller.is_program and len(pairs) > 1:
        for variants in both:
            loading.require_one_variant([side.stack for side in variants if side.stack])
    return [between(*pair) for pair in pairs]


diff = Command(DiffRequest, run, {"markdown": "Print Markdown, for a pull request."})
