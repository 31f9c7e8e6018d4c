"""Writing a recipe's `components`: the recognised ones, and the steps between them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from imagebuild.importing.plan import Plan
from imagebuild.importing.reading.actions import Action, before
from imagebuild.importing.recognising import fetching, packages
from imagebuild.importing.recognising.component import Component
from imagebuild.importing.recognising.entries import Entry
from imagebuild.importing.writing import copies, preparing, steps
from imagebuild.importing.writing.document import Anchored, Commented, Data, without_empty
from imagebuild.importing.writing.lines import described
from imagebuild.importing.writing.steps import Step


@dataclass
class Writer:
    plan: Plan
    folder: Path
    """Where the recipe is saved."""
    _written: list[Step | Component] = field(default_factory=list)

    @property
    def apt(self) -> Anchored:
        """Return the image's apt packages."""
        names = packages.in_order(self.plan.packages.apt, self.plan.file.target.history)
        return Anchored("packages", tuple(names))

    def components(self) -> dict[str, Data]:
        found: dict[str, Data] = {}
        for each in self.plan.order.sequence:
            if isinstance(each, Step):
                found[each.name] = self._step(each)
            else:
                for need, path in each.from_base:
                    keys = {"from_base": path} | self._without_later(need)
                    found[need.name] = Commented(f"{each.name} takes it from the base", keys)
                found[each.name] = self._component(each)
            self._written.append(each)
        return found

    def _step(self, step: Step) -> Data:
        plan, first = self.plan, step.pieces[0]
        keys: dict[str, Data] = {"kind": "system"}
        install = steps.script(step.pieces, plan.context)
        if linked := first.links_of:
            comment = f"The Dockerfile installs {linked.name} in {linked.shared_prefix}"
            return Commented(comment, keys | {"needs": [linked.name], "install": install})

        history = before(step.pieces[-1].first)
        keys["needs"] = [each.name for each in _from_last_step(self._written)]
        keys["run_apt"] = self._apt_of(history)
        keys["pip"] = packages.in_order(plan.packages.pip, history)
        if copies.takes_folder(first, plan.context):
            folder, build = copies.gathering(first, plan.context)
            keys |= {"path": self._path(folder), "gpu": False, "build": f"{build}\n"}
        else:
            names = (name for piece in step.pieces for name in copies.sources_of(piece))
            keys["files"] = list(map(self._path, names))
        comment = f"Carried over, since it comes before a component: {described(step.lines)}"
        return Commented(comment, without_empty(keys | {"install": install}))

    def _component(self, component: Component) -> Data:
        plan, entry = self.plan, component.source.entry
        keys = self._source(component)
        keys["patches"] = list(map(self._path, component.patches))
        if component.prefix and component.prefix != (entry.spec.prefix or f"/opt/{entry.name}"):
            keys["prefix"] = component.prefix
        options = {**component.flags.options, **component.source.options}.items()
        keys["options"] = {k: value for k, value in options if value != entry.defaults.get(k)}
        keys["args"] = list(map(self._with_placeholders, component.flags.args))
        keys["needs+"] = self._needs(component)

        history = before(component.end)
        keys["build_apt+"] = self._apt_of(history)
        keys["build_pip+"] = packages.in_order(plan.packages.pip, history)
        prelude = plan.order.preludes.get(component, [])
        prefixes = [each.prefix for each in plan.components if each.prefix]
        keys["prepare"] = preparing.script(component, prelude, prefixes, plan.context)

        keys = without_empty(keys) | self._without_later(entry)
        if plan.has_no_apt:
            keys |= {"build_apt": [], "run_apt": []}
        return Commented(described(component.lines or component.end.lines), keys)

    def _source(self, component: Component) -> dict[str, Data]:
        """Return the keys of its source. An archive that the context holds is taken from there."""
        keys: dict[str, Data] = dict(component.source.keys)
        name = component.source.keys.get("file")
        if name and (self.plan.context / name.lstrip("/")).is_file():
            return {"version": keys["version"], "path": self._path(name)}
        return keys | {"file": fetching.file_name(name)} if name else keys

    def _needs(self, component: Component) -> list[str]:
        """Return what a component needs beyond what its entry says."""
        history = set(before(component.end))
        ran = [e for e in self._written if isinstance(e, Step) and e.pieces[0].first in history]
        names = [each.name for each in _from_last_step(ran)]
        values = " ".join((*component.flags.args, *component.environment.values()))
        has_prelude = component in self.plan.order.preludes
        for each in self._earlier_components:
            is_named = each.prefix and _path_pattern(each.prefix).search(values)
            if is_named or (has_prelude and each.is_present(history)):
                names.append(each.name)
        spec = component.source.entry.spec
        return [name for name in names if name not in (*spec.needs, *spec.optional_needs)]

    def _without_later(self, entry: Entry) -> dict[str, Data]:
        """Take the components that come later in the Dockerfile out of `optional_needs`."""
        later = {each.name for each in self.plan.order.sequence[len(self._written) :]}
        left = [name for name in entry.spec.optional_needs if name not in later]
        return {"optional_needs": left} if len(left) < len(entry.spec.optional_needs) else {}

    def _with_placeholders(self, arg: str) -> str:
        for each in self._earlier_components:
            if each.prefix:
                arg = _path_pattern(each.prefix).sub(f"{{{each.name}.prefix}}", arg)
        return arg

    @property
    def _earlier_components(self) -> list[Component]:
        return [each for each in self._written if isinstance(each, Component)]

    def _apt_of(self, history: Sequence[Action]) -> Data:
        """Return the packages that the image had, since a build stage starts from the bare base."""
        names = packages.in_order(self.plan.packages.apt, history)
        return self.apt if names and set(names) <= set(self.apt.items) else names

    def _path(self, name: str) -> str:
        return relative(self.plan.context / name.lstrip("/"), self.folder)


def relative(path: Path, folder: Path) -> str:
    """Return how a recipe in `folder` names `path`."""
    return os.path.relpath(path.resolve(), folder.resolve())


def _from_last_step(sequence: Sequence[Step | Component]) -> Sequence[Step | Component]:
    """Return the last step that was carried over and what follows it. It needs all the rest."""
    carried = (i for i, each in enumerate(sequence) if isinstance(each, Step) and each.lines)
    return sequence[max(carried, default=0) :]


def _path_pattern(folder: str) -> re.Pattern[str]:
    """Return what finds a folder in a flag, also after -I or -L."""
    return re.compile(rf"(?:(?<![\w./-])|(?<=-[IL])){re.escape(folder)}(?![\w.-])")
