"""What the catalogue says of each component: where its source comes from, and how it is built."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from imagebuild.importing.recognising.fetching import ARCHIVE_SUFFIX, file_name, repository_name
from imagebuild.recipe import facts, versions
from imagebuild.recipe.catalog_types import Catalog, Script
from imagebuild.recipe.resolving.merged_component import MergedComponent
from imagebuild.recipe.spec import CheckSpec, ComponentSpec
from imagebuild.recipe.stack import Option
from imagebuild.text.quoting import template

_TOOLS = {
    "pip": r"\bpip3? (wheel|install)\b",
    "meson": r"\bmeson\b|setup-args",
    "cmake": r"\bcmake ",
    "configure": r"/configure\b",
    "make": r"\bmake ",
}


@dataclass(frozen=True)
class KnownEntry:
    name: str
    merged: MergedComponent

    @property
    def spec(self) -> ComponentSpec:
        return self.merged.spec

    @cached_property
    def names(self) -> set[str]:
        """Return what its repository or its archive may be called, in lower case."""
        repository = [repository_name(self.spec.git)] if self.spec.git else []
        return {name.lower() for name in (self.name, *repository, *self.spec.recognise.names)}

    @cached_property
    def script(self) -> str:
        """Return the text of its build script, without comments."""
        text = self.spec.build or (self._file.text if self._file else "")
        return re.sub(r"(?m)(^|\s)# .*", "", text)

    @property
    def is_template(self) -> bool:
        return self.spec.build is None and self._file is not None and self._file.is_template

    @property
    def _file(self) -> Script | None:
        return self.merged.entry.scripts.get("build") if self.merged.entry else None

    @cached_property
    def tool(self) -> str | None:
        """Return the build tool that its script passes `args` to."""
        return next((tool for tool, sign in _TOOLS.items() if re.search(sign, self.script)), None)

    @property
    def defaults(self) -> dict[str, Option]:
        return {option: self.merged.option(option) for option in self.merged.defaults}

    def rendered(self, options: Mapping[str, Option], needs: Collection[str], release: str) -> str:
        """Return its build script as it would be with these options and needs, and no `args`."""
        if not self.is_template:
            return self.script
        version = versions.of_release(release, self.spec.naming)
        values = {"args": (), "needs": needs, "has_source": True, "prefixes": {}, "rocm_path": ""}
        return template(self.script).render(
            values,
            options=self.defaults | dict(options),
            version_is=lambda span: versions.within(version, span) if version else "<" not in span,
        )

    def flags(
        self, options: Mapping[str, Option], needs: Collection[str], release: str
    ) -> dict[str, str]:
        """Return the flags and variables that its script passes, each with its value."""
        text = self.rendered(options, needs, release)
        words = (word.strip("()") for line in text.splitlines() for word in _words(line))
        return dict(split_flag(word) for word in words if re.match(r"--\w|-D\w|[A-Z_]+=", word))

    def text_of(self, check: CheckSpec) -> str:
        """Return a check's script, and those of the entry's files that it names."""
        listed = self.merged.document.items_at("files")
        paths = (each.origin.path_to(each.text or "") for each in listed)
        named = (path for path in paths if path.name in check.run and path.is_file())
        return "\n".join([check.run, *(path.read_text(errors="replace") for path in named)])

    def archives(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        """Yield the key and the template of each archive, and the options that select it."""
        for settings in ({"url": self.spec.url, "file": self.spec.file}, *self.spec.cases):
            options = {
                subject.partition(".")[2]: str(values).split("|")[0].strip()
                for subject, values in dict(settings.get("when") or {}).items()
                if subject.startswith(f"{self.name}.")
            }
            for key in ("url", "file"):
                if pattern := settings.get(key):
                    yield key, str(pattern), options

    def version_in_archive(self, origin: str) -> str | None:
        """Return the version, if `origin` is the URL or the path of one of its archives."""
        name = file_name(origin)
        for _, pattern, _ in self.archives():
            if version := version_by(file_name(pattern), name):
                return version
        names = "|".join(map(re.escape, sorted(self.names)))
        found = re.fullmatch(rf"(?i)(?:{names})[-_]v?(\d.*?){ARCHIVE_SUFFIX}", name) or re.search(
            rf"(?i)/(?:{names})/(?:archive|tarball)/(?:refs/\w+/)?(.+?)(?:{ARCHIVE_SUFFIX})?$",
            origin,
        )
        return versions.without_v(found[1]) if found else None


def of_catalog(catalog: Catalog) -> list[KnownEntry]:
    return [
        KnownEntry(name, MergedComponent.before_cases(name, catalog.entry(name), []))
        for name in sorted(catalog.names)
    ]


def called(entries: Iterable[KnownEntry], name: str) -> KnownEntry | None:
    """Return the entry whose repository has this name."""
    return next((each for each in entries if each.spec.git and name.lower() in each.names), None)


def version_by(pattern: str, text: str) -> str | None:
    """Return the version with which a template such as `v{version}` gives `text`."""
    expression = re.escape(pattern).replace(r"\{version\}", r"(?P<version>\d[\w.+~-]*)", 1)
    expression = expression.replace(r"\{version\}", "(?P=version)")
    found = re.fullmatch(expression.replace(r"\{series\}", r"\d+\.\d+"), text, re.IGNORECASE)
    return found.groupdict().get("version") if found else None


def split_flag(flag: str) -> tuple[str, str]:
    """Return a flag's name and value, without the type that CMake allows between them."""
    name, _, value = flag.partition("=")
    return name.partition(":")[0] if name.startswith("-D") else name, value


def same_value(first: str, second: str) -> bool:
    """Return whether two values of a flag mean the same, as ON and 1 do."""
    meanings = {facts.SWITCH.get(value.lower(), value.rstrip("/")) for value in (first, second)}
    return len(meanings) == 1


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line.removesuffix("\\").replace("=(", "=( "))
    except ValueError:  # A quote that goes on in the next line.
        return []
