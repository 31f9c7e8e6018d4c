"""Moving a component or the base to another release: which there are, and what to edit."""

import re
from collections.abc import Iterable, Sequence

from imagebuild.errors import SourceError, UsageError, suggestion
from imagebuild.oci.reference import parse_image
from imagebuild.recipe import versions
from imagebuild.recipe.source import GitRef, RefKind, Refs
from imagebuild.recipe.stack import Component, Stack
from imagebuild.update.edit import Edit

BASE = "base"

_REFS = ("tag", "branch", "commit")
_NAME = re.compile(r"(\D*)(\d+(?:\.\d+)*)(.*)")


def require_subject(stack: Stack, name: str) -> None:
    if name != BASE and name not in stack.components:
        remedy = suggestion(name, [BASE, *stack.components])
        raise UsageError(f"{stack.recipe} has no component '{name}'", remedy=remedy)


def current(stack: Stack, name: str) -> str | None:
    if name == BASE:
        return stack.base.image.tag or stack.base.image.target
    return stack.components[name].release


def has_version(component: Component) -> bool:
    return versions.of_release(component.release, component.spec.naming) is not None


def is_by_version(component: Component) -> bool:
    """Whether `version` is what chooses its source, and not a label beside a ref."""
    spec = component.spec
    chooser = spec.url or spec.file or spec.tag or spec.branch or spec.commit
    return component.from_base or chooser is None or "{version}" in chooser


def edit_base(stack: Stack, typed: str) -> Edit:
    if not re.search(r"[/:]", typed):
        as_typed = stack.document.get("base", "image")
        name = re.sub(r"(:[^/:@]+)?(@.*)?$", "", (as_typed and as_typed.text) or "", count=1)
        typed = f"{name}:{typed}"
    parse_image(typed, None)
    return Edit(("base", "image"), typed)


def edit_component(component: Component, typed: str, refs: Refs) -> Edit:
    """`refs` are upstream's, for a component that names a ref of its own."""
    path, spec = ("components", component.name), component.spec
    is_commit = re.fullmatch(r"(?i)[0-9a-f]{7,40}", typed) and typed not in (
        *refs.tags,
        *refs.branches,
    )
    if is_commit and spec.git and (len(typed) == 40 or not typed.isdigit()):
        return Edit((*path, "commit"), typed.lower(), (*_REFS, "version", "url", "sha256"))
    if is_by_version(component):
        lead = next(
            (lead for lead in spec.naming.strip if re.match(rf"{re.escape(lead)}\d", typed)), ""
        )
        return Edit((*path, "version"), typed.removeprefix(lead))
    if not isinstance(component.source, GitRef):
        raise UsageError(
            f"the source of {component.name} does not follow its version",
            where=component.origin,
            remedy="Write {version} into its url or file.",
        )
    kind, ref = _ref_named(component, typed, refs)
    return Edit((*path, kind), ref, (*_REFS, "version"))


def newer_tags(component: Component, names: Iterable[str]) -> list[str]:
    """Upstream's tags of the same family, oldest first, as `bump` takes them."""
    spec = component.spec
    if is_by_version(component):
        return newer_named(component, spec.tag or "v{version}", names)
    own = _NAME.fullmatch(spec.tag or "")
    leads = {own[1]} if own and versions.parse(spec.tag or "") else set(spec.naming.strip)
    return _newer(
        component, (name for name in names if (n := _NAME.fullmatch(name)) and n[1] in leads)
    )


def newer_named(component: Component, template: str, names: Iterable[str]) -> list[str]:
    """The versions that fill `template` to give one of `names`."""
    pattern = re.escape(template).replace(r"v\{version\}", r"v?\{version\}")
    pattern = pattern.replace(r"\{version\}", r"(v?\d.*)").replace(r"\{series\}", r"[\d.]+")
    found = (re.fullmatch(pattern, name) for name in names)
    return _newer(component, (each[1] for each in found if each and each.lastindex))


def newer_base_tags(stack: Stack, names: Iterable[str]) -> list[str]:
    """Only tags of the same shape: `v25.9_gfx950` is not followed by `v25.10_gfx942`."""
    own = _NAME.fullmatch(stack.base.image.tag or "")
    now = versions.parse(f"v{own[2]}") if own else None
    if not (own and now):
        return []
    alike = (
        n for name in names if (n := _NAME.fullmatch(name)) and n.group(1, 3) == own.group(1, 3)
    )
    found = ((versions.parse(f"v{name[2]}"), name[0]) for name in alike)
    return [name for _, name in sorted((v, name) for v, name in found if v and v > now)]


def _newer(component: Component, names: Iterable[str]) -> list[str]:
    naming = component.spec.naming
    now = versions.of_release(component.release, naming)
    found = ((versions.of_release(name, naming), name) for name in set(names))
    later = ((version, name) for version, name in found if version and now and version > now)
    return [name for version, name in sorted(later) if not versions.is_prerelease(version)]


def _ref_named(component: Component, typed: str, refs: Refs) -> tuple[RefKind, str]:
    """People leave out the `v` or the `rocm-`, or add one."""
    spec, bare = component.spec, re.sub(r"^v(?=\d)", "", typed)
    own = _NAME.fullmatch(spec.tag or spec.branch or "")
    leads = (own[1] if own else "", *spec.naming.strip, "v", "")
    kinds: list[tuple[RefKind, Sequence[str]]] = [("tag", refs.tags), ("branch", refs.branches)]
    for name in (typed, *(lead + bare for lead in leads)):
        for kind, known in reversed(kinds) if spec.branch else kinds:
            if name in known:
                return kind, name
    remedy = suggestion(typed, [*refs.tags, *refs.branches])
    raise SourceError(f"{component.name} has no tag or branch '{typed}' upstream", remedy=remedy)
