"""Expanding a recipe's `matrix` into variants, and reading the dotted paths that it varies."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

from imagebuild.errors import RecipeError
from imagebuild.recipe.document import Value, nested
from imagebuild.recipe.spec import RecipeSpec

MAX_VARIANTS = 256


def variants(matrix: Value | None, set_paths: Iterable[str]) -> Iterator[tuple[str, list[Value]]]:
    """Yield the name suffix and the extra layers of each variant.

    An axis among `set_paths`, the paths that `--set` gives a value, is not varied.
    """
    if matrix is None:
        yield "", []
        return
    _check_axes(matrix)
    fixed = {_full_path(path) for path in set_paths}
    axes = {
        path: values.items
        for path, values in matrix.entries.items()
        if _full_path(path) not in fixed
    }
    count = math.prod(map(len, axes.values()))
    if count > MAX_VARIANTS:
        message = f"the matrix has {count} variants, and the limit is {MAX_VARIANTS}"
        raise RecipeError(message, where=matrix.origin, remedy="Split it into several recipes.")
    seen = set()
    for chosen in product(*axes.values()):
        suffix = "".join(map(_name_suffix, chosen))
        if suffix in seen:
            message = f"two variants of the matrix would both end in '{suffix}'"
            raise RecipeError(message, where=chosen[0].origin, remedy="List each value once.")
        seen.add(suffix)
        yield suffix, [layer_for(path, value) for path, value in zip(axes, chosen, strict=True)]


def layer_for(path: str, value: Value) -> Value:
    """Return a layer that sets one dotted path, as `--set` and `matrix` write it."""
    return nested(_full_path(path), value)


def _full_path(path: str) -> tuple[str, ...]:
    """Split a dotted path into keys. `ucx.version` is short for `components.ucx.version`."""
    first, _, rest = path.partition(".")
    if first in ("labels", "matrix") and rest:  # Their keys have dots of their own.
        return (first, rest)
    is_top_level = first.removesuffix("+") in RecipeSpec.model_fields or first == "schema"
    return tuple(path.split(".")) if is_top_level else ("components", *path.split("."))


def _name_suffix(value: Value) -> str:
    return "-" + re.sub(r"[^\w.-]+", "-", value.text or "", flags=re.ASCII)


def _check_axes(matrix: Value) -> None:
    """Raise RecipeError for an axis that cannot be varied, repeats another, or lists no values."""
    seen: dict[tuple[str, ...], str] = {}
    for path, values in matrix.entries.items():
        keys = _full_path(path)
        if keys[0] in ("extends", "matrix", "schema"):
            remedy = "Write a recipe for each value."
            raise RecipeError(f"a matrix cannot vary {path}", where=values.origin, remedy=remedy)
        if keys[0] == "components" and len(keys) == 2:
            keys = (*keys, "version")
        if seen.setdefault(keys, path) != path:
            message = f"the matrix has both {seen[keys]} and {path}, which are one value"
            raise RecipeError(message, where=values.origin, remedy="Keep one of them.")
        if not values.items or not all(value.text for value in values.items):
            remedy = "Write it as `ainic.version: [A, B]`."
            raise RecipeError(f"matrix.{path} must list values", where=values.origin, remedy=remedy)
