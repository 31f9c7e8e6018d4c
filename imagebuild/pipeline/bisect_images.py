"""Load a published image as GOOD or BAD: find the recipe that it was made from, by its key.

Only its pins, its options and the recipes' commit come from the registry. Scripts, patches and
addresses may be private, so they are not stored there.
"""

from collections.abc import Iterator
from dataclasses import replace

from imagebuild import __version__
from imagebuild.bisecting.ends import End
from imagebuild.errors import Problem, RecipeError, SourceError, UsageError
from imagebuild.events import Warned
from imagebuild.oci.reference import parse_image
from imagebuild.pipeline.bisect_ends import EndLoader
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.revision import Revision
from imagebuild.recipe.stack import Stack
from imagebuild.release import ledger, own_tags, provenance, published
from imagebuild.release.attachments import Attachments
from imagebuild.release.published import Candidate
from imagebuild.steps import keys, reasons
from imagebuild.text.units import short


def load(loader: EndLoader, typed: str) -> End:
    """Load a published image, NAME or NAME@REVISION."""
    name, _, revision = typed.partition("@")
    is_recipe = loader.project.has_file(typed) or loader.project.has(name)
    if is_recipe or not (":" in name or revision.startswith("sha256:")):
        return loader.load(typed)

    services = loader.resolver.services
    found = published.require(parse_image(typed, None), services.registry)
    statement = Attachments(services.registry, found.image).read_document(own_tags.PROVENANCE)
    made_from = provenance.revision_in(statement)
    pins = provenance.pins_in(statement)

    nearest = None
    misses = []
    for commit, options in dict.fromkeys(_places(found, made_from)):
        place = f"at {short(commit)}" if commit else "in the working tree"
        try:
            recorded = overrides.parse(_settings(options), ())
            with_options = replace(recorded, values=recorded.values + loader.overrides.values)
            attempt = replace(loader, overrides=with_options, recorded=pins)
            attempt = replace(attempt, resolver=replace(loader.resolver, locked=True))
            end = attempt.load(f"{found.subject.recipe}@{commit or ''}")
        except (RecipeError, SourceError, UsageError) as error:
            misses.append(f"{place}: {error.problems[0].message}")
            continue
        end = replace(end, name=typed, stack=_with_addresses_private(end.stack))
        steps = keys.keyed_steps(end.stack, end.pins)
        if steps[-1].key == found.subject.key:
            return replace(end, published=found.image)
        remote = services.registry.inspect(found.image, published.PLATFORM)
        inputs = keys.recorded_inputs(remote.labels if remote else {})
        step = next((each for each in steps if each.inputs != inputs.get(each.name)), steps[-1])
        why = reasons.reason_to_build(step.inputs, filter(None, [inputs.get(step.name)]))
        misses.append(f"{place}: {step.name}: {why}")
        if commit and pins:
            nearest = end

    version = provenance.version_in(statement)
    if nearest and version != __version__:  # Its scripts were others, so no key can match.
        message = f"imagebuild {version} made {typed}, so it is built again from its commit"
        services.emit(Warned(Problem(message, details=misses)))
        return nearest
    raise UsageError(
        f"the recipe {found.subject.recipe} does not give {typed}",
        details=misses,
        remedy=_remedy(made_from, has_pins=pins is not None),
    )


def _places(image: Candidate, made_from: Revision) -> Iterator[tuple[str | None, tuple[str, ...]]]:
    """Yield each commit that may give the image, with the options that go with it.

    The working tree comes first, as None, so that a check which was added for the search counts.
    """
    yield None, made_from.overrides
    releases = (each.revision for each in image.records if each.kind in ledger.RELEASE_KINDS)
    for revision in (made_from, *releases):
        yield revision.commit, revision.overrides


def _with_addresses_private(stack: Stack) -> Stack:
    """Count a source that `--set` has moved as private: the record leaves out any password."""
    components = dict(stack.components)
    for name, component in stack.components.items():
        addresses = (stack.document.get("components", name, key) for key in ("git", "url"))
        if any(each and each.origin.option for each in addresses) and not component.spec.public:
            components[name] = replace(component, is_private=True)
    return replace(stack, components=components)


def _settings(options: tuple[str, ...]) -> list[str]:
    """Return the `--set` values that are on record. One that may hold a secret is not."""
    return [each.removeprefix("--set ") for each in options if _has_value(each)]


def _has_value(option: str) -> bool:
    return option.startswith("--set ") and "=" in option and not option.endswith("...")


def _remedy(made_from: Revision, *, has_pins: bool) -> str:
    options = made_from.overrides
    if not has_pins and made_from.is_refreshed:
        return "An earlier imagebuild made it, and stored no pins. Name a later image, or a recipe."
    if any(each.startswith("--source ") for each in options):
        return "It was built with --source, from files that are on no record. Name a recipe."
    if withheld := [each for each in options if each.startswith("--set ") and not _has_value(each)]:
        return f"Give the value of {' and '.join(withheld)} again. It is on no record."
    commit = f", with the commit {short(made_from.commit)} fetched" if made_from.commit else ""
    return f"Run this in the recipes' repository{commit}. Restore any edit that was not committed."
