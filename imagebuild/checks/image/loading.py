"""What each ELF file still lacks, given all the company in which the loader has tried it.

A plugin takes symbols and libraries from its host. So it lacks only what it lacked in every trace.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from posixpath import basename

from imagebuild.checks.image import places
from imagebuild.checks.image.survey import Survey, Trace

_OF_PYTHON = re.compile(r"_?Py[A-Z_]")
_OF_TORCH = re.compile(r"lib(c10|torch)\w*\.so")
_LOADABLE = ("2 native", "3 native")
"""ET_EXEC and ET_DYN. Object files and GPU code are ELF too."""


@dataclass(frozen=True)
class LoadedFile:
    """One file that the recipe added."""

    alone: Trace
    missing: tuple[str, ...]
    symbols: frozenset[str]
    is_for_python: bool

    @property
    def path(self) -> str:
        return self.alone.subject

    @property
    def is_for_torch(self) -> bool:
        return any(map(_OF_TORCH.match, (*self.alone.missing, *self.alone.loads)))

    @property
    def is_program(self) -> bool:
        return _is_program(self.alone)


def files_to_load(survey: Survey) -> list[str]:
    elf = survey.details["elf"]
    return [path for path in elf if elf[path] in _LOADABLE and not places.is_unused(path, survey)]


def of_survey(survey: Survey) -> list[LoadedFile]:
    """Return each added file that the loader has been asked about."""
    wanted = set(files_to_load(survey))
    alone: dict[str, Trace] = {}
    company: dict[str, list[tuple[Trace, str]]] = defaultdict(list)
    for trace in survey.traces:
        if trace.form == "name":
            continue
        if trace.subject in wanted:
            alone.setdefault(trace.subject, trace)
        if trace.status == 0:
            for path in (trace.subject, *trace.loads.values()):
                company[survey.real(path)].append((trace, path))
    pythons = {basename(path) for path in survey.paths["found"] if is_python(path)}
    return [
        _loaded(trace, company[survey.real(path)], pythons, survey) for path, trace in alone.items()
    ]


def is_python(path: str) -> bool:
    return re.fullmatch(r"python[\d.]*", basename(path)) is not None


def _loaded(
    alone: Trace, company: list[tuple[Trace, str]], pythons: set[str], survey: Survey
) -> LoadedFile:
    path = alone.subject
    missing = set(alone.missing)
    symbols = set(alone.undefined.get(path, ()))
    is_for_python = (
        places.is_in_python(path)
        or any(map(_OF_PYTHON.match, symbols))
        or any(map(_OF_TORCH.match, missing))
    )
    if places.is_packaged_plugin(path, survey):
        symbols.clear()  # Its host may be in a package that is not installed.
    if not _is_program(alone):
        for trace, its_path in company:
            symbols &= trace.undefined.get(its_path, set())
            if is_for_python or not places.is_public(path, survey):
                missing &= set(trace.missing)
        if "searched" in survey.flags and not _has_its_python(path, pythons):
            symbols = {each for each in symbols if not _OF_PYTHON.match(each)}
    return LoadedFile(alone, tuple(sorted(missing)), frozenset(symbols), is_for_python)


def _is_program(trace: Trace) -> bool:
    return trace.form == "program" and not places.is_shared_object(trace.subject)


def _has_its_python(module: str, pythons: set[str]) -> bool:
    """Tell whether a Python of the image would import the module. Users may bring their own."""
    if version := re.search(r"\.cpython-(\d)(\d+)", basename(module)):
        return f"python{version[1]}.{version[2]}" in pythons
    return bool(pythons)
