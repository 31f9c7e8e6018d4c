"""Knowing which compiles `--rebuild` has superseded, and what was built on the old results.

A superseded compile keeps its key. It is told apart by the number of rebuilds that have changed its
result, and every image has a label with those numbers for all the compiles that it was built on.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Image
from imagebuild.errors import EngineError, Problem, RegistryError
from imagebuild.events import Warned
from imagebuild.executor.cache import Cache
from imagebuild.oci.names import REBUILDS_LABEL
from imagebuild.steps.step import KeyedStep


def counted(steps: Iterable[KeyedStep], engine: Engine, cache: Cache | None) -> list[KeyedStep]:
    """Return the steps with the rebuilds that the engine or the cache knows of."""
    found: dict[str, KeyedStep] = {}
    has_engine = True
    for keyed in steps:
        rebuilds: dict[str, int] = {}
        for name in keyed.step.imports.values():
            rebuilds |= found[name].rebuilds
        if keyed.step.component:
            image = None
            try:
                image = engine.image(keyed.image()) if has_engine else None
            except EngineError:  # An image that is in the registry already needs no engine.
                has_engine = False
            local = of_image(image).get(keyed.key, 0) if image else 0
            if count := max(local, _in_cache(keyed, cache, is_here=bool(image)) if cache else 0):
                rebuilds[keyed.key] = count
        found[keyed.name] = replace(keyed, rebuilds=rebuilds)
    return list(found.values())


def _in_cache(keyed: KeyedStep, cache: Cache, *, is_here: bool) -> int:
    """Return the cache's count. An outage stops no build that has the compile already."""
    try:
        return cache.rebuilds(keyed)
    except RegistryError as error:
        if not is_here:
            raise
        message = f"{keyed.name} is used without knowing whether --rebuild has replaced it: {error}"
        cache.services.emit(Warned(Problem(message)))
        return 0


def of_image(image: Image) -> Mapping[str, int]:
    """Return the rebuilds that an image was built on."""
    with suppress(KeyError, ValueError):
        return dict(json.loads(image.labels[REBUILDS_LABEL]))
    return {}
