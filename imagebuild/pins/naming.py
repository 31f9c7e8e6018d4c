"""Saying which part of a recipe a source's error is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from imagebuild.errors import SourceError
from imagebuild.recipe.pip import PipGroup
from imagebuild.recipe.stack import Component


@contextmanager
def about(subject: Component | PipGroup) -> Iterator[None]:
    """Add the subject's name and its place in the recipe to any SourceError raised inside."""
    try:
        yield
    except SourceError as error:
        problems = []
        for problem in error.problems:
            message = f"{subject.name}: {problem.message}"
            where = problem.where or str(subject.origin)
            problems.append(replace(problem, message=message, where=where))
        raise SourceError.of(problems) from None
