"""The jobs of the image check. Each asks what the answers so far have left open."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from posixpath import basename

from imagebuild import resources
from imagebuild.checks.image import entry_point, hosts, loading, places
from imagebuild.checks.image.hosts import Question
from imagebuild.checks.image.survey import Survey
from imagebuild.engine.types import Image
from imagebuild.host.content import whole
from imagebuild.host.job import Job
from imagebuild.recipe import layout
from imagebuild.recipe.stack import Stack
from imagebuild.steps import inventory

STRANGER = "61803:61803"
"""A user and a group that no image knows, and that a rootless engine still has."""

_HELPERS = ("_inventory.sh", "survey-linkage.sh", "survey-loader.sh", "survey-shadows.sh")
_LOADER = "survey-loader.sh"


def first_job(stack: Stack) -> Job | None:
    """Return the job that lists what the recipe added, or None if there is nothing to check."""
    prefixes = {layout.own_prefix(stack, each) for each in stack.components.values()}
    folders = " ".join(sorted(filter(None, prefixes)))
    settings = stack.settings
    if not (folders or inventory.is_taken(stack) or settings.entrypoint or settings.cmd):
        return None
    of_components = (each.spec.check_exceptions for each in stack.components.values())
    env = {
        "FOLDERS": folders,
        "ROCM_PATH": stack.base.rocm_path,
        "EXCEPTIONS": "\n".join(sorted(set(stack.check_exceptions).union(*of_components))),
        "CHECKS_COMMAND": "true" if settings.cmd or stack.dockerfile else "",
    }
    files = {name: resources.script(name) for name in _HELPERS}
    script = resources.script("survey-additions.sh")
    return Job(script, env, files, timeout=1800, as_root=True, needs_network=False)


def exceptions_of(job: Job) -> list[str]:
    return job.env.get("EXCEPTIONS", "").splitlines()


def jobs(first: Job, image: Image, lines: Callable[[], Iterable[str]]) -> Iterator[Job]:
    """Yield each job once the one before has run. `lines` reads all that they have printed."""
    words = image.entry_point
    yield replace(first, env={**first.env, "ENTRY_POINT": shlex.join(words)})
    survey = Survey.of(lines())
    exceptions = exceptions_of(first)

    through = entry_point.through(words, survey.passing, _LOADER) or []
    if survey.is_earlier or any(places.matches(word, exceptions) for word in words):
        through = []
    # The command is the first program, or a later one, unless it is an application's arguments.
    starts_command = first.env["CHECKS_COMMAND"] and (not words or through[-1:] == [_LOADER])
    starts = [words, image.command if starts_command else ()]
    if questions := list(_first_questions(survey, starts)):
        yield _asking(first, questions, through, survey)

    for ask in (hosts.search, hosts.in_likely_hosts, hosts.in_other_hosts):
        survey = Survey.of(lines())
        plugins = [
            each
            for each in loading.of_survey(survey)
            if (each.missing or each.symbols)
            and not each.is_program
            and not places.matches(each.path, exceptions)
        ]
        if questions := list(ask(plugins, survey)):
            yield _asking(first, questions, [] if survey.paths["refused"] else through, survey)


def _first_questions(survey: Survey, starts: Iterable[Sequence[str]]) -> Iterator[Question]:
    for words in starts:
        yield from (("start", each) for each in entry_point.programs(words))
        yield from (("read", each) for each in entry_point.scripts(words))
    prefixes = survey.paths["prefix"]
    added = (path for kind in ("file", "elf", "link") for path in survey.details[kind])
    yield from (("read", path) for path in prefixes)
    yield from (("read", path) for path in added if not places.is_unused(path, survey))
    for path in loading.files_to_load(survey):
        yield "load", path
        # Elsewhere, a library may be a tool such as a sanitizer, which refuses to start like this.
        is_ours = places.is_under(path, {*prefixes, "/usr/local/lib"})
        if is_ours and places.is_shared_object(path) and not places.is_in_python(path):
            yield "open", path
    names = {basename(path) for path in survey.ours if places.is_public(path, survey)}
    yield from (("ask", name) for name in sorted(names))
    if prefixes:
        yield "shadows", " ".join(prefixes)


def _asking(
    first: Job, questions: Iterable[Question], through: Sequence[str], survey: Survey
) -> Job:
    """Return the job that puts the questions to survey-loader.sh."""
    lines = ("\x1f".join(each) for each in questions)
    # Such a name has not come through the log as it is.
    text = "".join(f"{line}\n" for line in lines if "\N{REPLACEMENT CHARACTER}" not in line)
    # Only the job's own shell knows where its files are.
    command = [*map(shlex.quote, through[:-1]), *(_in_files(each) for each in through[-1:])]
    return replace(
        first,
        script=whole(first.files["survey-linkage.sh"]),
        env={"THROUGH": " ".join(command)},
        files={**first.files, "questions": text.encode()},
        as_root=survey.is_earlier,
        user=STRANGER,
        needs_network=bool(through),
    )


def _in_files(word: str) -> str:
    return '"' + word.replace(_LOADER, f"$FILES/{_LOADER}") + '"'
