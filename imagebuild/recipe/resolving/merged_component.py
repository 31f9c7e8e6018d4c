"""A component as the recipe's layers and its catalogue entry have it, merged and validated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from imagebuild.errors import RecipeError
from imagebuild.recipe import conditions
from imagebuild.recipe.catalog_types import Entry
from imagebuild.recipe.document import Value
from imagebuild.recipe.lint.vocabulary import items
from imagebuild.recipe.resolving.merge import merge, merge_component
from imagebuild.recipe.resolving.validate import validate, with_conditions_as_text
from imagebuild.recipe.spec import ComponentSpec, Conditions, Spec
from imagebuild.recipe.stack import Option


class _Case(Spec):
    when: Conditions = Field({})


@dataclass(frozen=True)
class MergedComponent:
    name: str
    entry: Entry | None
    document: Value
    spec: ComponentSpec
    layers: Sequence[Value] = ()
    """What the recipe says of it, its furthest ancestor first."""

    @classmethod
    def of(cls, name: str, entry: Entry | None, layers: Sequence[Value]) -> "MergedComponent":
        """Merge a component that stands alone, with the cases that apply to it."""
        merged = cls.before_cases(name, entry, layers)
        return merged.with_cases(merged.facts)

    @classmethod
    def before_cases(
        cls, name: str, entry: Entry | None, layers: Sequence[Value]
    ) -> "MergedComponent":
        """Merge the recipe's layers over the catalogue entry, and apply no case yet."""
        lower = [entry.document] if entry else []
        document = with_conditions_as_text(merge_component([*lower, *layers]))
        spec = validate(ComponentSpec, document, ("components", name))
        return cls(name, entry, document, spec, layers)

    def with_cases(self, facts: conditions.Facts) -> "MergedComponent":
        """Put the cases that hold between the catalogue entry and the recipe's layers."""
        cases = [
            case.without(["when"])
            for case in items(self.document.get("cases"))
            if conditions.hold(self._when_of(case), facts)
        ]
        return self.before_cases(self.name, self.entry, [*cases, *self.layers]) if cases else self

    def _when_of(self, case: Value) -> Conditions:
        """Return a case's condition. Raise RecipeError for a bad case, whether or not it holds."""
        within = ("components", self.name, "cases")
        if nested := case.get("cases"):
            remedy = "List it beside this one, with both conditions in its `when`."
            raise RecipeError("a case cannot have cases", where=nested.origin, remedy=remedy)
        validate(ComponentSpec, merge(None, case.without(["when"])), within)
        return validate(_Case, case.without(case.entries.keys() - {"when"}), within).when

    @property
    def defaults(self) -> Mapping[str, Value]:
        """Return the options that its catalogue entry declares."""
        declared = self.entry.document.get("options") if self.entry else None
        return declared.entries if declared else {}

    @property
    def facts(self) -> conditions.Facts:
        options = {option: self.option(option) for option in self.defaults}
        return conditions.facts_of_component(self.name, self.spec, options)

    def option(self, option: str) -> Option:
        """Return an option in the shape of its default, or as typed if it does not fit that."""
        default = self.defaults[option]
        typed = self.spec.options.get(option, default.plain() or "")  # null gives the default back
        text = typed if isinstance(typed, str) else " ".join(map(str, typed))
        if isinstance(default.data, tuple):
            return tuple(re.findall(r"[^\s,]+", text))
        if not isinstance(typed, str):
            return tuple(map(str, typed))
        if default.text in ("true", "false") and text.lower() in conditions.SWITCH:
            return conditions.SWITCH[text.lower()] == "true"
        return text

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
