"""Resolving one component: the recipe's layers over its catalogue entry."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import TemplateError

from imagebuild.core import conditions, versions
from imagebuild.core.merge import merge_component
from imagebuild.core.quoting import template
from imagebuild.core.validate import validate
from imagebuild.errors import Problem, RecipeError, suggestion
from imagebuild.model.catalog import Entry
from imagebuild.model.document import Value
from imagebuild.model.recipe import ComponentSpec
from imagebuild.model.source import Download, GitRef, LocalPath, PrivateFile, RefKind, Source
from imagebuild.model.stack import Component, File, Option

_REFS: tuple[RefKind, ...] = ("tag", "branch", "commit")


@dataclass(frozen=True)
class Surroundings:
    """What resolving a component takes from outside it."""

    names: frozenset[str]
    read: Callable[[Path], bytes]
    """Raises OSError."""
    sources: Mapping[str, Path]
    """What `--source` gave."""
    own_folders: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Draft:
    """A component that has been merged and validated, and is yet to be resolved."""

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


def resolve(draft: Draft, around: Surroundings) -> Component:
    spec, name = draft.spec, draft.name
    built = spec.from_base is None
    needs = _needs(draft, around.names)
    options = _options(draft)
    prefix = _prefix(draft)
    build = _script(draft, "build", needs, options) if built else None
    install = _script(draft, "install", needs, options) if built else None
    overridden = built and name in around.sources
    source = _source(draft, around) if built else None
    if built:
        _check_scripts(draft, build, install, source)
    return Component(
        name=name,
        spec=spec,
        origin=draft.document.origin,
        version=draft.version,
        release=conditions.release_of(spec),
        source=source,
        subdir=spec.subdir if source and not overridden else None,
        patches=_files(draft, "patches", around) if built else (),
        files=_files(draft, "files", around),
        prefix=prefix,
        needs=needs,
        build=build,
        install=install,
        env={
            key: text.replace("{prefix}", prefix or "").replace("{version}", draft.version or "")
            for key, text in spec.env.items()
        },
        options=options,
    )


def warnings(draft: Draft) -> Iterator[Problem]:
    """What is allowed, and probably not meant."""
    document, spec = draft.document, draft.spec
    ref = next((kind for kind in _REFS[:2] if getattr(spec, kind)), None)
    if ref and spec.version and not spec.from_base:
        named = versions.parse(draft.fill(ref, getattr(spec, ref)))
        if named and ref == "tag" and named != versions.parse(spec.version):
            yield Problem(
                f"{draft.name} has version {spec.version}, but is built from the tag {spec.tag}",
                str(document.origin_of("version")),
                "Change the tag instead, or write it with {version}.",
            )
    own = draft.entry.document.get("checks") if draft.entry else None
    if own and spec.checks and document.origin_of("checks").file != own.origin.file:
        yield Problem(
            f"these checks replace those that the catalogue has for {draft.name}",
            str(document.origin_of("checks")),
            "To add a check and keep the others, put it under the recipe's own `checks`.",
        )


def _needs(draft: Draft, names: frozenset[str]) -> tuple[str, ...]:
    spec = draft.spec
    required = () if spec.from_base else spec.needs
    for need in required:
        if need not in names:
            raise draft.error(
                "needs",
                f"{draft.name} needs {need}, which the recipe does not have",
                f"Add it, or say where the base has it: `{need}: {{from_base: PATH}}`.",
            )
    return tuple(sorted(names.intersection((*spec.needs, *spec.optional_needs))))


def _options(draft: Draft) -> dict[str, Option]:
    """The options as a template sees them: switches are booleans."""
    declared = draft.entry.document.get("options") if draft.entry else None
    defaults = declared.entries if declared else {}
    options: dict[str, Option] = {}
    for option, value in draft.spec.options.items():
        key, choices = ("options", option), draft.spec.choices.get(option)
        if option not in defaults:
            message = f"{draft.name} has no option '{option}'"
            raise draft.error(key, message, suggestion(option, defaults))
        is_list = isinstance(defaults[option].data, tuple)
        if not is_list and not isinstance(value, str):
            raise draft.error(key, f"{draft.name}'s option {option} is no list", "Give one value.")
        values = tuple(re.findall(r"[^\s,]+", value)) if isinstance(value, str) else value
        for each in (values if is_list else (str(value),)) if choices else ():
            if choices and each not in choices:
                message = f"{draft.name}'s option {option} cannot be '{each}'"
                raise draft.error(key, message, suggestion(each, choices))
        if defaults[option].text in ("true", "false"):
            if str(value).lower() not in conditions.SWITCH:
                message = f"{draft.name}'s option {option} cannot be '{value}'"
                raise draft.error(key, message, "Write true or false.")
            options[option] = conditions.SWITCH[str(value).lower()] == "true"
        else:
            options[option] = values if is_list else value
    return options


def _prefix(draft: Draft) -> str | None:
    spec = draft.spec
    key = "from_base" if spec.from_base else "prefix"
    if spec.kind == "system" and not spec.from_base:
        return None
    prefix = draft.fill(key, spec.from_base or spec.prefix or f"/opt/{draft.name}")
    if not re.fullmatch(r"(/(?!\.\.?(/|$))[\w.+@-]+)+", prefix, re.ASCII):
        remedy = "Use only letters, digits and . _ + @ - in it."
        raise draft.error(key, f"{prefix} cannot be the {key} of {draft.name}", remedy)
    return prefix


def _script(
    draft: Draft, key: str, needs: tuple[str, ...], options: Mapping[str, Option]
) -> str | None:
    """The recipe's own text for `key`, or else the catalogue's script, rendered."""
    own: str | None = getattr(draft.spec, key)
    script = draft.entry.scripts.get(key) if draft.entry else None
    if own is not None or script is None:
        return own if own and own.strip() else None
    if not script.is_template:
        return script.text
    version = conditions.version_of(draft.spec)

    def version_is(bounds: str) -> bool:
        """A source of no known version, such as a commit, is taken to be the newest."""
        return versions.within(version, bounds) if version else "<" not in bounds

    try:
        return template(script.text).render(
            args=draft.spec.args, options=options, needs=needs, version_is=version_is
        )
    except TemplateError as error:
        line = getattr(error, "lineno", None)
        where = f"{script.file}:{line}" if line else script.file
        raise RecipeError(f"the template fails: {error.message}", where=where) from None


def _check_scripts(
    draft: Draft, build: str | None, install: str | None, source: Source | None
) -> None:
    name, spec = draft.name, draft.spec
    if spec.kind == "prefix" and install is not None:
        raise draft.error("install", f"{name} has `install`, but is a prefix component",
                          "Add `kind: system`, or install into $PREFIX in `build`.")  # fmt: skip
    if spec.kind == "system" and install is None:
        raise draft.error("kind", f"{name} is a system component, but has no `install`",
                          "Add the bash that installs what `build` left in $OUT.")  # fmt: skip
    if build is None and (spec.kind == "prefix" or source):
        raise draft.error("build", f"{name} has no `build`",
                          "Add the bash that builds it; `install` does not see the source.")  # fmt: skip
    if spec.patches and source is None:
        raise draft.error("patches", f"{name} has patches, but no source", "Give it a source.")
    takes_args = draft.entry and any("args" in s.text for s in draft.entry.scripts.values())
    if spec.args and (spec.build is not None or not takes_args):
        raise draft.error("args", f"nothing in the build of {name} takes `args`",
                          "Write the flags into its `build`.")  # fmt: skip


def _source(draft: Draft, around: Surroundings) -> Source | None:
    name, spec = draft.name, draft.spec
    if name in around.sources:
        return LocalPath(around.sources[name], around.own_folders)
    refs = [kind for kind in _REFS if getattr(spec, kind)]
    given = [*(key for key in ("url", "file", "path") if getattr(spec, key)), *refs]
    if len(given) > 1:
        remedy = "Keep one. To say which release a commit is, give `version` beside it."
        raise draft.error(given[-1], f"{name} has both {given[0]} and {given[1]}", remedy)
    if spec.url:
        urls = [draft.fill("url", url) for url in (spec.url, *spec.mirrors)]
        if not all(url.lower().startswith(("http://", "https://", "file://")) for url in urls):
            remedy = "For an archive on this machine, use `path` or `file`."
            raise draft.error("url", f"{name}'s url and mirrors must be HTTP or HTTPS", remedy)
        return Download(urls[0], tuple(urls[1:]), spec.sha256)
    if spec.file:
        return PrivateFile(draft.fill("file", spec.file), spec.sha256)
    if spec.sha256:
        remedy = "Remove it: a sha256 goes with `url` or `file`."
        raise draft.error("sha256", f"{name} has a sha256, but no archive to check", remedy)
    if spec.path:
        path = draft.document.origin_of("path").path_to(draft.fill("path", spec.path))
        return LocalPath(path, around.own_folders)
    return _git_source(draft, refs[0] if refs else None)


def _git_source(draft: Draft, kind: RefKind | None) -> GitRef | None:
    name, spec = draft.name, draft.spec
    if spec.git is None and kind is None:
        return None
    if spec.git is None or kind is None:
        message = f"{name} needs both `git` and one of tag, branch and commit"
        raise draft.error(kind or "git", message, "Add the one that is missing.")
    url = draft.fill("git", spec.git)
    is_path = not re.match(r"[^/]+:", url)  # git's own test for a URL
    local = draft.document.origin_of("git").path_to(url) if is_path else None
    return GitRef(url, kind, draft.fill(kind, getattr(spec, kind)), local)


def _files(draft: Draft, key: str, around: Surroundings) -> tuple[File, ...]:
    files = []
    for index, typed in enumerate(getattr(draft.spec, key)):
        path = draft.document.origin_of(key, index).path_to(typed)
        try:
            files.append(File(re.sub(r"[^\w.+-]", "_", path.name, flags=re.A), around.read(path)))
        except OSError as error:
            remedy = "The path is relative to the file that names it."
            raise draft.error((key, index), f"cannot read {path}: {error.strerror}", remedy) from None
    return tuple(files)
