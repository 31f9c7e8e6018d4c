"""The functions that work on images in a registry."""

import json
from pathlib import Path
from typing import Any

from imagebuild.api.calling import OnEvent, api_function
from imagebuild.api.conversions import (
    Pairs,
    StrPath,
    Texts,
    as_emit,
    as_pairs,
    as_path,
    as_text,
    as_texts,
    only_result,
)
from imagebuild.api.published import History, Image
from imagebuild.api.results import Result, from_document
from imagebuild.commands.options import RECIPES


@api_function
def verify(
    recipe: StrPath,
    *,
    digest: str | None = None,
    image: str | None = None,
    tier: Texts = None,
    repository: str | None = None,
    allow_skip: Texts = None,
    launcher: StrPath | None = None,
    privileged: bool = False,
    set: Pairs = None,
    source: Pairs = None,
    network: str | None = None,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Run a candidate's checks on this machine and store the results, like `imagebuild verify`."""
    from imagebuild.commands import releasing

    outcome = releasing.verify(
        as_emit(on_event),
        str(recipe),
        digest=digest,
        image=image,
        tier=as_texts(tier),
        repository=repository,
        allow_skip=as_texts(allow_skip),
        launcher=as_text(launcher),
        privileged=privileged,
        settings=as_pairs(set),
        sources=as_pairs(source),
        network=network,
        evidence=as_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return only_result(recipe, outcome)


@api_function
def promote(
    recipe: StrPath,
    *,
    digest: str | None = None,
    repository: str | None = None,
    to: str | None = None,
    tag: Texts = None,
    if_changed: bool = False,
    reinstate: bool = False,
    allow_skip: Texts = None,
    sign: StrPath | None = None,
    set: Pairs = None,
    source: Pairs = None,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Move the release tags to a verified candidate, like `imagebuild promote`."""
    from imagebuild.commands import releasing

    outcome = releasing.promote(
        as_emit(on_event),
        str(recipe),
        digest=digest,
        repository=repository,
        to=to,
        tags=as_texts(tag),
        if_changed=if_changed,
        reinstate=reinstate,
        allow_skip=as_texts(allow_skip),
        sign=as_text(sign),
        settings=as_pairs(set),
        sources=as_pairs(source),
        evidence=as_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return only_result(recipe, outcome)


@api_function
def rollback(
    recipe: StrPath,
    *,
    to: str | None = None,
    repository: str | None = None,
    tag: Texts = None,
    reason: str | None = None,
    allow_skip: Texts = None,
    sign: StrPath | None = None,
    evidence: StrPath | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> Result:
    """Move the release tags back and withdraw the present release, like `imagebuild rollback`."""
    from imagebuild.commands import releasing

    outcome = releasing.rollback(
        as_emit(on_event),
        str(recipe),
        to=to,
        repository=repository,
        tags=as_texts(tag),
        reason=reason,
        allow_skip=as_texts(allow_skip),
        sign=as_text(sign),
        evidence=as_path(evidence),
        folder=Path(recipes),
        via_api=True,
    )
    return only_result(recipe, outcome)


@api_function
def history(
    recipe: StrPath,
    *,
    repository: str | None = None,
    recipes: StrPath = RECIPES,
    on_event: OnEvent | None = None,
) -> History:
    """Return the recipe's releases, newest first, like `imagebuild history`."""
    from imagebuild.commands import published

    document = published.history(
        as_emit(on_event), str(recipe), repository=repository, folder=Path(recipes)
    )
    return from_document(History, document)


@api_function
def inspect(image: str, *, on_event: OnEvent | None = None) -> Image:
    """Return what is in a published image and what it has passed, like `imagebuild inspect`."""
    from imagebuild.commands import published

    return from_document(Image, published.inspect(as_emit(on_event), image))


@api_function
def provenance(image: str, *, on_event: OnEvent | None = None) -> dict[str, Any]:
    """Return a published image's in-toto statement, like `imagebuild provenance`."""
    from imagebuild.commands import published

    return dict(json.loads(published.provenance(as_emit(on_event), image)))
