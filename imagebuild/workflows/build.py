"""`build`: pin, plan, compile, check and publish. One recipe's failure stops no other."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import Literal

from imagebuild.core import keys, tags, verdicts
from imagebuild.errors import CheckError, ImagebuildError, UsageError, expected
from imagebuild.model.event import Noted
from imagebuild.model.result import CheckResult, RecipeResult
from imagebuild.model.tier import Tier
from imagebuild.ports import Target
from imagebuild.workflows import planning, verifying
from imagebuild.workflows.checking import Checker, Site
from imagebuild.workflows.pinning import Pinner
from imagebuild.workflows.planning import Plan, Planner
from imagebuild.workflows.releasing import Candidate, Releaser
from imagebuild.workflows.tasks import Report, Tasks
from imagebuild.workflows.workshop import Means, Workshop

_TO_SPLIT = (
    "Upload it with --candidate, and run `imagebuild verify` and `promote` on a host that can."
)


@dataclass(frozen=True)
class Options:
    publish: Literal["candidate", "release"] | None = None
    destination: tags.Destination = field(default_factory=tags.Destination)
    allow_skip: tuple[Tier, ...] = ()
    site: Site = field(default_factory=Site)
    means: Means = field(default_factory=Means)
    only: tuple[str, ...] = ()
    """Steps to build in place of the whole image."""


def build(targets: Sequence[Target], options: Options, pinner: Pinner) -> list[RecipeResult]:
    ports = pinner.ports
    with ExitStack() as sources:
        workshop = Workshop(ports, options.means, sources)
        runs = [
            _Run(
                target, options, pinner, workshop, Tasks(ports, target.stack.name, len(targets) > 1)
            )
            for target in targets
        ]
        unfinished = list(runs)
        try:
            _claim_tags(runs)
            for run in runs:
                run.attempt(run.prepare)
            workshop.run()
            sources.close()
            while unfinished:
                unfinished[0].attempt(unfinished[0].finish)
                del unfinished[0]
        except KeyboardInterrupt as interrupt:
            for run in unfinished:
                run.report.fail(expected(interrupt))
    return [run.result() for run in runs]


def _claim_tags(runs: Sequence["_Run"]) -> None:
    """Two recipes with one tag would leave it on whichever ended last."""
    claimed: dict[str, str] = {}
    for run in runs:
        run.attempt(partial(run.claim_tags, claimed))


class _Run:
    """One recipe on its way."""

    def __init__(
        self, target: Target, options: Options, pinner: Pinner, workshop: Workshop, tasks: Tasks
    ) -> None:
        self.report = Report(target.stack.name)
        self._target, self._stack, self._options = target, target.stack, options
        self._pinner, self._workshop, self._tasks = pinner, workshop, tasks
        self._checker = Checker(target.stack, tasks, options.site)
        self._releaser = Releaser(target.stack, options.destination, tasks)
        self._plan: Plan | None = None
        self._candidate: Candidate | None = None
        self._standing_failures: dict[str, CheckResult] = {}

    def attempt(self, stage: Callable[[], None]) -> None:
        try:
            if self.report.result.error is None:
                stage()
        except (ImagebuildError, OSError) as error:
            self.report.fail(expected(error))

    def claim_tags(self, claimed: dict[str, str]) -> None:
        if self._options.publish != "release":
            return
        name, destination = self._stack.name, self._options.destination
        # Keys differ between recipes, and are not known yet.
        subject = replace(tags.Subject.of_stack(self._stack), key=sha256(name.encode()).hexdigest())
        for tag in destination.tags_of(self._stack, subject):
            other = claimed.setdefault(str(self._releaser.repository.tagged(tag)), name)
            if other != name:
                message = f"{other} and {name} would both be tagged {tag}"
                raise UsageError(message, remedy="Put {recipe} in the tag.")

    def prepare(self) -> None:
        """Does all that can fail quickly, so that nothing compiles in vain."""
        if self._options.publish == "release":
            self._refuse_to_release_unchecked()
        pins = self._pinner.complete(self._target)
        steps = keys.keyed_steps(self._stack, pins)
        self.report.update(key=steps[-1].key)
        if self._options.publish:
            self._look_for_candidate(steps[-1].key)
        if self._candidate:
            self._tasks.ports.emit(Noted(f"{self._stack.name} is in the registry already"))
            self._plan = planning.of_published(self._stack, pins, steps)
            return
        ports, earlier = self._tasks.ports, None
        if self._options.publish:
            ports.registry.require_push_access(self._releaser.repository)
            earlier = self._releaser.last_inputs()
        self._pinner.warn_of_moves(self._stack, pins)
        planner = Planner(ports.engine, self._options.means.cache, earlier or {})
        self._plan = planner.plan(self._stack, pins, self._options.only or None)
        self._workshop.add(self._plan, self._tasks)

    def finish(self) -> None:
        assert self._plan is not None
        self._workshop.require_built(self._plan)
        if self._options.only:
            return
        candidate = self._candidate or self._check_and_upload(self._plan)
        if candidate is None:
            return
        self.report.update(digest=candidate.image.digest)
        if self._candidate:
            self.report.update(image=str(candidate.image))

        checks = self._checker.checks
        held = verdicts.results(candidate.verdict, checks)
        ran = {each.title for each in self.report.result.checks}
        outstanding = [
            check
            for check, result in zip(checks, held, strict=True)
            if result.result != "pass" and check.title not in ran
        ]
        candidate, results = verifying.check_candidate(
            candidate, outstanding, self._checker, self._releaser, self.report
        )
        standing = {
            each.title for each in self._standing_failures.values()
        }  # for `verify` to settle
        verdicts.require_no_failure(each for each in results if each.title not in standing)
        if self._options.publish == "release":
            release = self._releaser.promote(candidate, checks, self._options.allow_skip)
            self.report.update(release=release)

    def result(self) -> RecipeResult:
        steps = self._workshop.results(self._plan) if self._plan else ()
        return replace(self.report.result, steps=steps)

    def _check_and_upload(self, plan: Plan) -> Candidate | None:
        """An image that fails a check never leaves this machine."""
        image, publish = plan.final.image(), self._options.publish
        self.report.update(image=image)
        listed = [check for check in self._checker.checks if not publish or check.tier != "fabric"]
        results = self._checker.run(listed, image, in_registry=False)
        self.report.update(checks=tuple(results))
        if not publish:
            self.report.update(notes=self._checker.notes(results))
        verdicts.require_no_failure(results)
        if not publish:
            return None
        candidate = self._releaser.upload(image, plan.final.key)
        standing = [
            check for check in self._checker.checks if check.hash in self._standing_failures
        ]
        failures = [self._standing_failures[check.hash] for check in standing]
        return self._releaser.record(candidate, [*listed, *standing], [*results, *failures])

    def _look_for_candidate(self, key: str) -> None:
        """One that failed is built again. What this host cannot check stays failed."""
        found, checks = self._releaser.by_key(key), self._checker.checks
        held = zip(checks, verdicts.results(found.verdict, checks), strict=True) if found else ()
        failures = [(check, result) for check, result in held if result.result == "fail"]
        self._candidate = None if failures else found
        self._standing_failures = {c.hash: r for c, r in failures if self._checker.why_skipped(c)}
        if self._options.publish == "release":
            verdicts.require_no_failure(self._standing_failures.values())

    def _refuse_to_release_unchecked(self) -> None:
        checker, allowed = self._checker, self._options.allow_skip
        reasons = {check.hash: checker.why_skipped(check) for check in checker.checks}
        skipped = [check for check in checker.checks if reasons[check.hash]]
        if any(check.tier not in allowed for check in skipped):
            # Another host may have run them on this very image.
            with suppress(ImagebuildError):
                pins = replace(self._pinner, locked=True).complete(self._target)
                if found := self._releaser.by_key(keys.keyed_steps(self._stack, pins)[-1].key):
                    held = verdicts.results(found.verdict, skipped)
                    skipped = [c for c, r in zip(skipped, held, strict=True) if r.result != "pass"]
        results = tuple(check.result("skip", reasons[check.hash] or "") for check in skipped)
        try:
            verdicts.require_sufficient(results, allowed, _TO_SPLIT)
        except CheckError:
            self.report.update(checks=results)
            raise
