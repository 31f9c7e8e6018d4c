"""Writing the recipe, with comments that give the Dockerfile's lines."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from imagebuild.importing.plan import Plan
from imagebuild.importing.reading.actions import Action, before
from imagebuild.importing.recognising import packages
from imagebuild.importing.recognising.component import Component
from imagebuild.importing.recognising.entries import Entry
from imagebuild.importing.writing import copies, document, preparing, steps
from imagebuild.importing.writing.document import Anchored, Commented, Data
from imagebuild.importing.writing.lines import described
from imagebuild.importing.writing.steps import Step
from imagebuild.recipe.spec import SCHEMA_VERSION

SCHEMA_COMMENT = "# yaml-language-server: $schema=recipe.schema.json\n"


def text(plan: Plan, folder: Path, last: Mapping[str, Data], allow: Sequence[str]) -> str:
    """Return the recipe, to be saved in `folder`. `last` has the keys for its own Dockerfile."""
    writer = _Writer(plan, folder)
    file, settings = plan.file, plan.settings
    base: dict[str, Data] = {"image": file.target.image}
    base |= {"rocm_path": plan.rocm_path} if plan.rocm_path else {}
    base |= {"platform": "linux/arm64"} if "arm64" in (file.target.platform or "") else {}
    guessed = "The Dockerfile names no GPU target. Check these."
    start: dict[str, Data] = {
        "base": Commented(described([file.target.lineage[0].line]), base),
        "builder": plan.builder or "",
        "gpu_targets": Commented(guessed, plan.gpu_targets)
        if plan.has_guessed_targets
        else plan.gpu_targets,
        "apt": writer.listed(
            plan.packages.apt, writer.apt if plan.order.sequence else writer.apt.items
        ),
        "pip": writer.listed(
            plan.packages.pip, packages.in_order(plan.packages.pip, file.target.history)
        ),
    }
    broken = "The Dockerfile breaks these version rules."
    sections: list[Mapping[str, Data]] = [
        {"schema": str(SCHEMA_VERSION), "description": f"Imported from {file.path.name}"},
        start,
        {"components": writer.components()},
        {"env": settings.env, "labels": settings.labels, "image": settings.image},
        {"allow": Commented(broken, allow) if allow else (), **last},
    ]
    return document.dump([_without_empty(section) for section in sections])


def relative(path: Path, folder: Path) -> str:
    """Return how a recipe in `folder` names `path`."""
    return os.path.relpath(path.resolve(), folder.resolve())


@dataclass
class _Writer:
    plan: Plan
    folder: Path
    earlier: list[Step | Component] = field(default_factory=list)

    @property
    def apt(self) -> Anchored:
        names = packages.in_order(self.plan.packages.apt, self.plan.file.target.history)
        return Anchored("packages", tuple(names))

    def listed(
        self, installed: Mapping[Action, list[str]], names: Anchored | Sequence[str]
    ) -> Data:
        history = self.plan.file.target.history
        lines = [line for action in history if installed.get(action) for line in action.lines]
        return Commented(described(lines), names) if lines else ()

    def components(self) -> dict[str, Data]:
        found: dict[str, Data] = {}
        for each in self.plan.order.sequence:
            if isinstance(each, Component):
                for need, path in each.from_base:
                    found[need.name] = Commented(
                        f"{each.name} takes it from the base",
                        {"from_base": path} | self._without_later(need),
                    )
                found[each.name] = Commented(
                    described(each.lines or each.end.lines), self._component(each)
                )
            elif linked := each.pieces[0].links_of:
                comment = f"The Dockerfile installs {linked.name} in {linked.shared_prefix}"
                found[each.name] = Commented(comment, self._links(each, linked))
            else:
                comment = (
                    f"Carried over, since it comes before a component: {described(each.lines)}"
                )
                found[each.name] = Commented(comment, self._step(each))
            self.earlier.append(each)
        return found

    def _links(self, step: Step, linked: Component) -> dict[str, Data]:
        return {"kind": "system", "needs": [linked.name], "install": f"{step.pieces[0].script}\n"}

    def _step(self, step: Step) -> dict[str, Data]:
        plan, first = self.plan, step.pieces[0]
        history = before(step.pieces[-1].first)
        keys: dict[str, Data] = {
            "kind": "system",
            "needs": [each.name for each in _from_last_step(self.earlier)],
            "run_apt": self._apt_of(history),
            "pip": packages.in_order(plan.packages.pip, history),
        }
        if copies.takes_folder(first, plan.context):
            folder, build = copies.gathering(first, plan.context)
            keys |= {"path": self._path(folder), "gpu": False, "build": f"{build}\n"}
        else:
            keys["files"] = [
                self._path(name) for each in step.pieces for name in copies.sources_of(each)
            ]
        return _without_empty(keys | {"install": steps.script(step.pieces, plan.context)})

    def _component(self, component: Component) -> dict[str, Data]:
        plan, entry = self.plan, component.source.entry
        keys: dict[str, Data] = dict(component.source.keys)
        if name := component.source.keys.get("file"):
            del keys["file"]
            is_there = (plan.context / name.lstrip("/")).is_file()
            keys |= {"path": self._path(name)} if is_there else {"file": os.path.basename(name)}  # noqa: PTH119
            if is_there:
                keys.pop("sha256", None)
        options = {**component.flags.options, **component.source.options}
        args, named = self._with_placeholders(component)
        prelude = plan.order.preludes.get(component, [])
        history = before(component.end)
        prefixes = [each.prefix for each in plan.components if each.prefix]
        keys |= {
            "patches": [self._path(name) for name in component.patches],
            "prefix": ""
            if component.prefix in (None, entry.spec.prefix or f"/opt/{entry.name}")
            else component.prefix or "",
            "options": {
                name: value for name, value in options.items() if value != entry.defaults.get(name)
            },
            "args": args,
            "needs+": self._needs(component, named, has_prelude=bool(prelude)),
            "build_apt+": self._apt_of(history),
            "build_pip+": packages.in_order(plan.packages.pip, history),
            "prepare": preparing.script(component, prelude, prefixes, plan.context),
        }
        keys = _without_empty(keys)
        keys |= self._without_later(entry)
        if plan.has_no_apt:
            keys |= {"build_apt": [], "run_apt": []}
        return keys

    def _without_later(self, entry: Entry) -> dict[str, Data]:
        """Take the components that come later in the Dockerfile out of `optional_needs`."""
        later = {each.name for each in self.plan.order.sequence[len(self.earlier) :]}
        left = [name for name in entry.spec.optional_needs if name not in later]
        return {"optional_needs": left} if len(left) < len(entry.spec.optional_needs) else {}

    def _needs(self, component: Component, named: list[str], *, has_prelude: bool) -> list[str]:
        """Return what a component needs beyond what its entry says."""
        spec, history = component.source.entry.spec, set(before(component.end))
        ran = [
            each
            for each in self.earlier
            if isinstance(each, Step) and each.pieces[0].first in history
        ]
        steps_before = [each.name for each in _from_last_step(ran)]
        in_prelude = [
            e.name
            for e in self.earlier
            if isinstance(e, Component) and e.is_present(history) and has_prelude
        ]
        wanted = dict.fromkeys((*steps_before, *named, *in_prelude))
        return [name for name in wanted if name not in (*spec.needs, *spec.optional_needs)]

    def _with_placeholders(self, component: Component) -> tuple[list[str], list[str]]:
        """Return `args` with placeholders for prefixes, and the other components that it names."""
        built = [each for each in (*self.earlier, component) if isinstance(each, Component)]
        args, named = component.flags.args, []
        for each in built:
            for path in filter(None, (each.prefix,)):
                pattern = re.compile(rf"(?:(?<![\w./-])|(?<=-[IL])){re.escape(path)}(?![\w.-])")
                if (
                    any(map(pattern.search, (*args, *component.environment.values())))
                    and each is not component
                ):
                    named.append(each.name)
                args = [pattern.sub(f"{{{each.name}.prefix}}", arg) for arg in args]
        return args, named

    def _apt_of(self, history: Sequence[Action]) -> Data:
        """Return the packages that the image had, since a build stage starts from the bare base."""
        names = packages.in_order(self.plan.packages.apt, history)
        return self.apt if names and set(names) <= set(self.apt.items) else names

    def _path(self, name: str) -> str:
        return relative(self.plan.context / name.lstrip("/"), self.folder)


def _from_last_step(sequence: Sequence[Step | Component]) -> Sequence[Step | Component]:
    """Return the last step that was carried over and what follows it. It needs all the rest."""
    carried = (i for i, each in enumerate(sequence) if isinstance(each, Step) and each.lines)
    return sequence[max(carried, default=0) :]


def _without_empty(keys: Mapping[str, Data]) -> dict[str, Data]:
    return {key: value for key, value in keys.items() if value or value is False}
