"""Knowing which compiles `--rebuild` has superseded, and what was built on the old results.

A superseded compile keeps its key. It is told apart by the number of rebuilds that have changed its
result, and every image has a label with those numbers for all the compiles that it was built on.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from imagebuild.engine.engine import Engine
from imagebuild.engine.types import Image
from imagebuild.errors import EngineError, Problem, RegistryError
from imagebuild.events import Warned
from imagebuild.executor.cache import Cache
from imagebuild.host.parallel import for_each
from imagebuild.oci.names import REBUILDS_LABEL
from imagebuild.steps.step import KeyedStep


def counted(steps: Sequence[KeyedStep], engine: Engine, cache: Cache | None) -> list[KeyedStep]:
    """Return the steps with the rebuilds that the engine or the cache knows of."""
    compiles = [keyed for keyed in steps if keyed.step.component]
    here: dict[str, Image] = {}
    with suppress(EngineError):  # An image that is in the registry already needs no engine.
        here = {keyed.key: image for keyed in compiles if (image := engine.image(keyed.image()))}

    def count_of(keyed: KeyedStep) -> tuple[str, int]:
        image = here.get(keyed.key)
        local = of_image(image).get(keyed.key, 0) if image else 0
        return keyed.key, max(local, _in_cache(keyed, cache, is_here=bool(image)) if cache else 0)

    counts = dict(for_each(count_of, compiles))
    found: dict[str, KeyedStep] = {}
    for keyed in steps:
        rebuilds: dict[str, int] = {}
        for name in keyed.step.imports.values():
            rebuilds |= found[name].rebuilds
        if count := counts.get(keyed.key):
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
