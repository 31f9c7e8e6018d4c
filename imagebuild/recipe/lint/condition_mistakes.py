"""Finding each `when` and `unless` that can never hold, or that cannot be decided."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from imagebuild.recipe import conditions
from imagebuild.recipe.document import Value
from imagebuild.recipe.facts import Fact, Facts, facts_of_stack, when_absent
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary
from imagebuild.recipe.loading.catalog import is_shipped
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.stack import Stack


def check(
    stack: Stack,
    merged_components: Sequence[MergedComponent],
    vocabulary: Vocabulary,
    allowed: Collection[str],
) -> Iterator[Finding]:
    """Yield what is wrong with the conditions of checks, rules and cases."""
    linter = _ConditionLinter(facts_of_stack(stack), vocabulary)
    for owner in (stack.document, *(merged.document for merged in merged_components)):
        for each in (*owner.items_at("checks"), *owner.items_at("cases")):
            yield from linter.mistakes(each.get("when"))
            yield from linter.undecided(each.get("when"))
        for rule in owner.items_at("rules"):
            yield from linter.rule(rule, allowed)
        # A case that does not apply here must still be right for the recipe where it does.
        for case in owner.items_at("cases"):
            checks, rules = map(case.items_listed_or_added, ("checks", "rules"))
            for each in (*checks, *rules):
                for when in (each.get("when"), *each.items_at("unless")):
                    yield from linter.mistakes(when)


@dataclass(frozen=True)
class _ConditionLinter:
    facts: Facts
    vocabulary: Vocabulary

    def rule(self, rule: Value, allowed: Collection[str]) -> Iterator[Finding]:
        """Yield the findings for a rule's `when` and `unless`."""
        when = rule.get("when")
        exceptions = rule.items_at("unless")
        yield from self.mistakes(when)
        for exception in exceptions:
            yield from self.mistakes(exception)
            if not exception.entries:
                message = "an empty `unless` always holds, so the rule would never apply"
                yield Finding(message, exception.origin, "Give it a condition, or remove it.")
        is_excepted = any(
            conditions.hold(_as_conditions(exception), self.facts) for exception in exceptions
        )
        if is_excepted or rule.text_at("name") in allowed:
            return
        yield from self.undecided(when)
        if conditions.hold(_as_conditions(when), self.facts):
            for exception in exceptions:
                yield from self.undecided(exception)

    def mistakes(self, when: Value | None) -> Iterator[Finding]:
        """Yield a finding for each condition that no recipe could meet."""
        if when is None:
            return
        for subject, wanted in when.entries.items():
            # A project may narrow the choices that a shipped condition names, or have its own
            # component, without that option, in place of a shipped one.
            if is_shipped(wanted.origin):
                continue
            condition = {subject: wanted.text or ""}
            facts = self._facts_about(subject)
            for message, remedy in conditions.mistakes(
                condition, facts, self.vocabulary.components
            ):
                yield Finding(message, wanted.origin, remedy)

    def undecided(self, when: Value | None) -> Iterator[Finding]:
        """Yield a finding for each condition that compares with a missing version."""
        # The shipped entries already allow for sources whose version is unknown.
        if when is None or is_shipped(when.origin):
            return
        for subject in conditions.undecided(_as_conditions(when), self.facts):
            wanted = when.entries[subject]
            if subject == "base.rocm":
                remedy = "State it, as in `base: {rocm: 7.1.0}`, or add `|unknown` here."
            elif "." in subject:
                remedy = "Give the option a number, or name its values here."
            else:
                remedy = f"Give {subject} a `version` beside its source, or add `|unknown` here."
            message = f"{subject} has no known version to compare with '{wanted.text}'"
            yield Finding(message, wanted.origin, remedy)

    def _facts_about(self, subject: str) -> Facts:
        """Return the stack's facts, with the values that `subject` could have in other recipes."""
        facts: dict[str, Fact] = dict(self.facts)
        facts["gpu_targets"] = replace(facts["gpu_targets"], choices=self.vocabulary.gpu_targets)
        owner, _, option = subject.partition(".")
        if option and owner not in facts and owner in self.vocabulary.catalog.names:
            entry = self.vocabulary.catalog.entry(owner)
            declared = MergedComponent.before_cases(owner, entry, []).facts
            facts |= {name: when_absent(fact) for name, fact in declared.items()}
        return facts


def _as_conditions(when: Value | None) -> dict[str, str]:
    return {subject: value.text or "" for subject, value in when.entries.items()} if when else {}
