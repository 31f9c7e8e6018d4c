"""A component as the recipe's layers and its catalogue entry have it, merged and validated."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from imagebuild.core import conditions
from imagebuild.core.merge import merge_component
from imagebuild.core.validate import validate
from imagebuild.errors import RecipeError
from imagebuild.model.catalog import Entry
from imagebuild.model.document import Value
from imagebuild.model.recipe import ComponentSpec


@dataclass(frozen=True)
class Draft:
    name: str
    entry: Entry | None
    document: Value
    spec: ComponentSpec

    @classmethod
    def of(cls, name: str, entry: Entry | None, layers: Sequence[Value]) -> "Draft":
        lower = [entry.document] if entry else []
        draft = cls._merged(name, entry, [*lower, *layers])
        facts = conditions.facts_of_component(name, draft.spec)
        cases = [case for case in draft._cases() if conditions.hold(_when(case), facts)]
        if not cases:
            return draft
        cases = [case.without(["when"]) for case in cases]
        return cls._merged(name, entry, [*lower, *cases, *layers])

    @classmethod
    def _merged(cls, name: str, entry: Entry | None, layers: Sequence[Value]) -> "Draft":
        document = merge_component(layers)
        return cls(name, entry, document, validate(ComponentSpec, document, ("components", name)))

    def _cases(self) -> Iterator[Value]:
        found = (self.document.get("cases", index) for index in range(len(self.spec.cases)))
        return (case for case in found if case)

    def error(self, key: str | tuple[str | int, ...], message: str, remedy: str) -> RecipeError:
        path = (key,) if isinstance(key, str) else key
        origin = self.document.origin_of(*path)
        if self.entry and origin.file == self.entry.document.origin.file:
            origin = self.document.origin  # the recipe is what the user can mend
        return RecipeError(message, where=origin, remedy=remedy)

    @property
    def version(self) -> str | None:
        version = self.spec.version
        for lead in self.spec.naming.strip:
            version = version and re.sub(rf"(?i)^{re.escape(lead)}(?=\d)", "", version)
        return version

    def fill(self, key: str, text: str) -> str:
        """`text` with {version} and {series}, its first two numbers, filled in."""
        if not re.search(r"\{(version|series)\}", text):
            return text
        if self.version is None:
            remedy = f"Give one, as in `{self.name}: {{version: 1.2.3}}`."
            raise self.error(key, f"{self.name} needs a version, for its {key}: {text}", remedy)
        bare = re.sub(r"^v(?=\d)", "", self.version)
        text = text.replace("v{version}", f"v{bare}").replace("{version}", self.version)
        return text.replace("{series}", ".".join(bare.split(".")[:2]))


def _when(case: Value) -> dict[str, str]:
    when = case.get("when")
    return {subject: value.text or "" for subject, value in when.entries.items()} if when else {}
