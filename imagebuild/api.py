"""The Python API: a function for each command, and the types of their results.

docs/reference.md describes it. Each function is imported when it is first used.
"""

from typing import TYPE_CHECKING

from imagebuild.commands.command import Error as Error
from imagebuild.commands.table import FUNCTIONS
from imagebuild.errors import Failure as Failure
from imagebuild.errors import Problem as Problem
from imagebuild.pin_types import PinChange
from imagebuild.results.bisection import *  # noqa: F403
from imagebuild.results.machine import *  # noqa: F403
from imagebuild.results.measurement import *  # noqa: F403
from imagebuild.results.measurement import RcclRun
from imagebuild.results.pruning import Pruning as Pruning
from imagebuild.results.published import *  # noqa: F403
from imagebuild.results.published import PublishedImage
from imagebuild.results.recipe_result import CheckResult, RecipeResult, StepResult
from imagebuild.results.recipes import *  # noqa: F403
from imagebuild.results.recipes import ResolvedItem, ResolvedRecipe, ResolvedValue
from imagebuild.results.versions import *  # noqa: F403

# Inside imagebuild, each of these short names means something else.
Check = CheckResult
Image = PublishedImage
Item = ResolvedItem
MovedPin = PinChange
Recipe = ResolvedRecipe
Result = RecipeResult
Run = RcclRun
Step = StepResult
Value = ResolvedValue

if TYPE_CHECKING:
    from imagebuild.commands.table import *  # noqa: F403
else:

    def __dir__() -> list[str]:
        return sorted({*globals(), *FUNCTIONS})

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return [each for each in __dir__() if not each.startswith("_")]
        if name in FUNCTIONS:
            return FUNCTIONS[name].load()
        raise AttributeError(f"module 'imagebuild.api' has no attribute '{name}'")
