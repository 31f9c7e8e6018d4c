"""`imagebuild lint`."""

from dataclasses import KW_ONLY, dataclass

from imagebuild.commands import requests
from imagebuild.commands.command import Answer, Caller, Command
from imagebuild.errors import ImagebuildError, joined
from imagebuild.pins.locks import LockFile
from imagebuild.recipe import tags
from imagebuild.results.recipes import LintedRecipe


@dataclass(frozen=True)
class LintRequest(requests.WithSettings):
    """With no name, it checks all.

    Examples:
      imagebuild lint
      imagebuild lint v25.11-ainic --set anp.tag=v1.2.0
    """

    recipe: requests.Recipes = None
    _: KW_ONLY
    all: requests.All = False


def run(request: LintRequest, caller: Caller) -> Answer[list[LintedRecipe]]:
    loaded = request.load(caller, request.recipe, every=request.all or not request.recipe)
    errors = dict(loaded.errors)
    linted = []
    for recipe in loaded.recipes:
        try:
            LockFile(loaded.project, recipe).read()
            for stack in recipe.stacks:
                tags.check(stack)
            linted += [LintedRecipe(each.name, "ok", list(each.warnings)) for each in recipe.stacks]
        except ImagebuildError as error:
            errors[recipe.name] = error
    text = [f"{each.name}: ok" for each in linted]
    linted += [LintedRecipe(name, "failed", error=each.failure) for name, each in errors.items()]
    return Answer(linted, text, joined(errors.values()), {"recipes": linted})


lint = Command(LintRequest, run)
