"""Finding each `when` and `unless` of a recipe that would be false without meaning to be."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from imagebuild.recipe import conditions
from imagebuild.recipe.document import Value
from imagebuild.recipe.facts import Fact, Facts, facts_of_stack, when_absent
from imagebuild.recipe.lint.findings import Finding
from imagebuild.recipe.lint.vocabulary import Vocabulary, is_shipped, items
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.stack import Stack


def check(
    stack: Stack,
    merged_components: Sequence[MergedComponent],
    words: Vocabulary,
    allowed: Collection[str],
) -> Iterator[Finding]:
    """Yield what is wrong with the conditions of checks, rules and cases."""
    judge = _Judge(facts_of_stack(stack), words)
    for owner in (stack.document, *(merged.document for merged in merged_components)):
        for each in (*items(owner.get("checks")), *items(owner.get("cases"))):
            yield from judge.mistakes(each.get("when"))
            yield from judge.undecided(each.get("when"))
        for rule in items(owner.get("rules")):
            yield from judge.rule(rule, allowed)
        # A case that does not apply here must still be right for the recipe where it does.
        for case in items(owner.get("cases")):
            for each in (*items(case.get("checks")), *items(case.get("rules"))):
                for when in (each.get("when"), *items(each.get("unless"))):
                    yield from judge.mistakes(when)


@dataclass(frozen=True)
class _Judge:
    facts: Facts
    words: Vocabulary

    def rule(self, rule: Value, allowed: Collection[str]) -> Iterator[Finding]:
        name, when, excuses = rule.get("name"), rule.get("when"), items(rule.get("unless"))
        yield from self.mistakes(when)
        for excuse in excuses:
            yield from self.mistakes(excuse)
            if not excuse.entries:
                message = "an empty `unless` always holds, so the rule would never apply"
                yield Finding(message, excuse.origin, "Give it a condition, or remove it.")
        is_excused = any(conditions.hold(_typed(excuse), self.facts) for excuse in excuses)
        if is_excused or (name and name.text in allowed):
            return
        yield from self.undecided(when)
        if conditions.hold(_typed(when), self.facts):
            for excuse in excuses:
                yield from self.undecided(excuse)

    def mistakes(self, when: Value | None) -> Iterator[Finding]:
        for subject, wanted in when.entries.items() if when else ():
            # A project may narrow the choices that a shipped condition names.
            if is_shipped(wanted.origin) and subject in self.facts:
                continue
            condition, facts = {subject: wanted.text or ""}, self._facts_about(subject)
            for message, remedy in conditions.mistakes(condition, facts, self.words.components):
                yield Finding(message, wanted.origin, remedy)

    def undecided(self, when: Value | None) -> Iterator[Finding]:
        # The shipped entries are written for sources of no known version too.
        if when is None or is_shipped(when.origin):
            return
        for subject in conditions.undecided(_typed(when), self.facts):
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
        """Add what `subject` could be in another recipe to what it is in this one."""
        facts: dict[str, Fact] = dict(self.facts)
        facts["gpu_targets"] = replace(facts["gpu_targets"], choices=self.words.gpu_targets)
        owner, _, option = subject.partition(".")
        if option and owner not in facts and owner in self.words.catalog.names:
            declared = MergedComponent.before_cases(
                owner, self.words.catalog.entry(owner), []
            ).facts
            facts |= {name: when_absent(fact) for name, fact in declared.items()}
        return facts


def _typed(when: Value | None) -> dict[str, str]:
    return {subject: value.text or "" for subject, value in when.entries.items()} if when else {}
