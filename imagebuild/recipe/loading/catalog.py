"""Loading the catalogue from the shipped entries and a project's own."""

from functools import cache
from pathlib import Path

from imagebuild import resources
from imagebuild.errors import RecipeError
from imagebuild.recipe.catalog_types import Catalog, Entry, Script, has_script
from imagebuild.recipe.document import Origin, Value
from imagebuild.recipe.loading import documents
from imagebuild.recipe.loading.files import Files, read_text
from imagebuild.recipe.resolving.merge import merge_component
from imagebuild.recipe.resolving.validate import validate
from imagebuild.recipe.spec import RuleSpec

SHIPPED = resources.DATA / "catalog"


def load(files: Files, own: Path) -> Catalog:
    """Load the catalogue. An entry in the folder `own` is merged over a shipped one of its name."""
    descriptions: dict[str, list[Path]] = {}
    for root in (SHIPPED, own):
        for name in files.names(root):
            choices = (root / name / "component.yaml", root / name / "component.yml")
            if found := next(filter(files.is_file, choices), None):
                descriptions.setdefault(name, []).append(found)

    @cache
    def description(path: Path) -> Value:
        return _read_description(files, path)

    def yields(name: str) -> bool:
        shipped = [path for path in descriptions.get(name, ()) if path.is_relative_to(SHIPPED)]
        return any(description(path).text_at("yields_to_own_script") for path in shipped)

    @cache
    def entry(name: str) -> Entry:
        paths = descriptions[name]
        last = paths[-1]
        if yields(name) and (_read_scripts(files, last.parent) or has_script(description(last))):
            paths = [last]
        scripts: dict[str, Script] = {}
        layers: list[Value] = []
        for path in paths:
            own_scripts = _read_scripts(files, path.parent)
            if "build" in own_scripts:  # The shipped `rebuild` is for the shipped script's tree.
                layers = [layer.without(["rebuild"]) for layer in layers]
            scripts |= own_scripts
            layers.append(description(path))
        return Entry(merge_component(layers), scripts)

    rules = documents.read(read_text(files, SHIPPED / "rules.yaml")).items
    rule_specs = tuple(validate(RuleSpec, rule) for rule in rules)
    return Catalog(frozenset(descriptions), entry, rule_specs, yields)


def is_shipped(origin: Origin) -> bool:
    """Return whether a value comes from imagebuild's own catalogue, which a user cannot edit."""
    return origin.file is not None and origin.file.is_relative_to(SHIPPED)


def _read_scripts(files: Files, folder: Path) -> dict[str, Script]:
    scripts = {}
    for key in ("build", "install"):
        for path in (folder / f"{key}.sh", folder / f"{key}.sh.j2"):
            if files.is_file(path):
                scripts[key] = Script(path, read_text(files, path).text)
    return scripts


def _read_description(files: Files, path: Path) -> Value:
    document = documents.read(read_text(files, path))
    if isinstance(document.data, str | tuple):
        remedy = "It takes the keys of a recipe's component."
        raise RecipeError("a catalogue entry must be a mapping", where=path, remedy=remedy)
    return Value(document.entries, document.origin)
