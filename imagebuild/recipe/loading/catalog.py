"""Loading the catalogue: the shipped entries, and a project's own over them."""

from functools import cache
from pathlib import Path

from imagebuild import resources
from imagebuild.errors import RecipeError
from imagebuild.recipe.catalog_types import Catalog, Entry, Script
from imagebuild.recipe.document import Value
from imagebuild.recipe.loading import documents
from imagebuild.recipe.loading.files import Files, read_text
from imagebuild.recipe.resolving.merge import merge_component
from imagebuild.recipe.resolving.validate import validate
from imagebuild.recipe.spec import RuleSpec

SHIPPED = resources.DATA / "catalog"


def load(files: Files, own: Path) -> Catalog:
    """An entry in `own` that has a shipped one's name is merged over it."""
    described: dict[str, list[Path]] = {}
    for root in (SHIPPED, own):
        for name in files.names(root):
            choices = (root / name / "component.yaml", root / name / "component.yml")
            if found := next(filter(files.is_file, choices), None):
                described.setdefault(name, []).append(found)

    @cache
    def entry(name: str) -> Entry:
        scripts = {
            half: Script(path, read_text(files, path).text)
            for description in described[name]
            for half in ("build", "install")
            for path in (description.with_name(f"{half}{end}") for end in (".sh", ".sh.j2"))
            if files.is_file(path)
        }
        return Entry(merge_component(_document(files, path) for path in described[name]), scripts)

    listed = documents.read(read_text(files, SHIPPED / "rules.yaml")).data
    assert isinstance(listed, tuple)
    return Catalog(frozenset(described), entry, tuple(validate(RuleSpec, rule) for rule in listed))


def _document(files: Files, path: Path) -> Value:
    document = documents.read(read_text(files, path))
    if isinstance(document.data, str | tuple):
        remedy = "It takes the keys of a recipe's component."
        raise RecipeError("a catalogue entry must be a mapping", where=path, remedy=remedy)
    return Value(document.entries, document.origin)
