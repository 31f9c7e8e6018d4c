"""What is wrong with an image, by its survey."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from posixpath import basename, dirname, join, normpath

from imagebuild.checks.image import loading, places
from imagebuild.checks.image.loading import LoadedFile
from imagebuild.checks.image.survey import Shadow, Survey, Trace

_DEVICES = ("190", "224", "247")
"""The ELF machines of NVIDIA's and AMD's GPU code, and of BPF."""
_AT_RUN_TIME = ("/proc", "/sys", "/dev", "/run", "/var/run")
_STEERS_LOADING = re.compile(
    r"LD_.*|.*_(LIBDIR|MODULE_DIR|PLUGIN|PLUGIN_DIR|PROVIDER_PATH|component_path)"
    r"|(OPAL|PMIX|PRTE)_\w*PREFIX"
)
_SYMBOLS_SHOWN = 3


@dataclass(frozen=True)
class Fault:
    text: str
    file: str
    other: str = ""
    """Another path by which an exception may name it."""
    is_warning: bool = False
    was_always_asked: bool = False
    """Whether an image that an earlier version made answers for it too."""


def of_survey(survey: Survey) -> Iterator[Fault]:
    """Yield the faults, with causes before what follows from them."""
    yield from _of_starting(survey)
    yield from _of_access(survey)
    yield from _of_links(survey)
    for path, owner in survey.details["owner"].items():
        yield Fault(f"the owner is {owner}, which a rootless engine cannot map", path)
    for path, form in survey.details["elf"].items():
        machine = form.partition(" ")[2]
        if machine not in ("native", *_DEVICES) and places.is_public(path, survey):
            yield Fault("it is built for another kind of CPU", path)
    loaded = loading.of_survey(survey)
    prebuilt = set(map(normpath, survey.paths["prebuilt"]))
    for each in loaded:
        # A published package holds back ends for libraries that few images have.
        is_prebuilt = places.is_under(each.path, prebuilt)
        is_optional = is_prebuilt or places.is_packaged_plugin(each.path, survey)
        yield from (replace(fault, is_warning=is_optional) for fault in _of_loading(each, survey))
    yield from _of_copies(loaded, survey)
    yield from _of_shadows(survey)
    if "no-loader" in survey.flags:
        yield Fault("no library was tried, since the loader is not glibc's", "", is_warning=True)


def _of_starting(survey: Survey) -> Iterator[Fault]:
    for program, why in survey.unstartable.items():
        yield Fault(f"the image cannot start: {why}", program)
    if survey.unstartable:
        return
    for status in survey.paths["refused"]:
        what = f"exited with status {status}" if status else "hung"
        text = f"for a user who is not root, the entry point {what} before it ran the command"
        said = [line for line in survey.paths["said"] if line.strip()]
        # One that ends well has chosen to do something else with these arguments.
        yield Fault(": ".join([text, *said[-1:]]), "", is_warning=status == "0")


def _of_access(survey: Survey) -> Iterator[Fault]:
    packaged = survey.packaged
    closed: set[str] = set()
    run_only = set()
    for path, detail in sorted(survey.details["closed"].items()):
        kind, _, mode = detail.partition(" ")
        is_run = kind == "d" or basename(dirname(path)) == "bin"
        if kind not in "df" or (int(mode, 8) & 0o004 and not is_run):
            continue
        if kind == "f" and int(mode, 8) & 0o4001 == 0o4001:
            run_only.add(path)  # That is the custom for a setuid program, and anyone can run it.
            continue
        # A distribution closes a file on purpose. A vendor's package under /opt seldom does.
        is_meant = path in packaged and not (path.startswith("/opt/") or ".so" in basename(path))
        if not (is_meant or _is_no_concern(path, survey) or places.is_under(path, closed)):
            closed.add(path)
            yield Fault(f"its mode is {mode}, so a user who is not root cannot use it", path)
    told = closed | run_only | (packaged & survey.details["closed"].keys())
    for path in survey.paths["unreadable"]:
        target = _target(path, survey.details["link"].get(path, ""))
        if places.is_under(path, told) or places.is_private(target, survey):
            continue
        if target == path:
            told.add(path)
            yield Fault("a user who is not root cannot read it", path)
        elif not places.is_under(target, told):
            yield Fault(f"it is a link to {target}, which only its owner can reach", path, target)


def _of_links(survey: Survey) -> Iterator[Fault]:
    packaged = survey.packaged
    for path, text in survey.details["dangling"].items():
        target = _target(path, text)
        # Slim images leave out manuals, and a package may point to what is optional.
        is_optional = path in packaged or path.startswith(("/usr/share/", "/etc/"))
        is_code = places.is_shared_object(path) or places.is_public(path, survey)
        if is_optional and not is_code and not places.in_a_prefix(path, survey):
            continue
        if not (_is_no_concern(path, survey) or places.is_under(target, _AT_RUN_TIME)):
            yield Fault(f"it is a link to {text}, which is not in the image", path, target)


def _of_loading(file: LoadedFile, survey: Survey) -> Iterator[Fault]:
    path, alone = file.path, file.alone
    for name in file.missing:
        text = f"{name} is not found; was it there only at build time?"
        yield Fault(text, path, was_always_asked=True)
    for text in alone.versions:
        yield Fault(text, path, was_always_asked=True)
    if file.missing or alone.versions:
        return
    if file.symbols:
        names = sorted(file.symbols)
        more = len(names) - _SYMBOLS_SHOWN
        listed = "; ".join(names[:_SYMBOLS_SHOWN]) + (f" and {more} more" if more > 0 else "")
        yield Fault(f"undefined symbol: {listed}", path)
    elif _is_damaged(alone, survey):
        why = alone.messages[-1] if alone.messages else "is it damaged?"
        yield Fault(f"the loader cannot load it: {why}", path)
    elif (ending := survey.details["crashed"].get(path)) and not alone.undefined:
        text = f"a program that loads it ends with status {ending}"
        yield Fault(text, path)
    for name in survey.paths["uninterpreted"]:
        if name in alone.loads:
            yield Fault(f"its interpreter {name} is not found", path)


def _is_damaged(trace: Trace, survey: Survey) -> bool:
    if trace.form == "unloadable":  # So is a static program, which is ET_EXEC.
        is_code = places.is_shared_object(trace.subject) or places.is_public(trace.subject, survey)
        return is_code and survey.details["elf"][trace.subject] == "3 native"
    is_static = "statically linked" in trace.messages
    return trace.status != 0 and not trace.missing and not is_static


def _of_copies(loaded: list[LoadedFile], survey: Survey) -> Iterator[Fault]:
    """Yield a fault wherever the loader takes the base's copy of a library that we have."""
    ours = survey.ours_by_name()
    added = {*survey.ours.values(), *survey.details["elf"]}
    asked = [each for each in survey.traces if each.form == "name"]
    # A wheel brings its own copies on purpose.
    files = [each.alone for each in loaded if not places.is_in_python(each.path)]
    for trace in (*asked, *files):
        for asked_for, path in trace.loads.items():
            name, real = basename(asked_for), survey.real(path)
            # A preload may have a longer file name, and stands in for ours all the same.
            is_preload = trace.form == "name" and asked_for == path and real not in added
            if is_preload and name not in ours and places.stem(name) == places.stem(trace.subject):
                name = trace.subject
            is_private_copy = real in added and not places.is_public(real, survey)
            if name in ours and real not in ours[name] and not is_private_copy:
                our_copy = min(ours[name])
                text = f"{name} resolves to {real}, not to our {our_copy}"
                file = our_copy if trace.form == "name" else trace.subject
                was_asked = places.in_a_prefix(file, survey) and name == basename(asked_for)
                yield Fault(text, file, real, was_always_asked=was_asked)


def _of_shadows(survey: Survey) -> Iterator[Fault]:
    """Yield what the image's variables lead to. It fails if the image, as it starts, loads that."""
    seen = set()
    # The image's own variables come first, since each other way in has them too.
    for shadow in sorted(survey.shadows, key=lambda each: (each.where != "", "ROCm" in each.where)):
        if (shadow.variable, shadow.theirs) not in seen:
            seen.add((shadow.variable, shadow.theirs))
            text = f"{shadow.variable} leads to {shadow.theirs}, and not to our {shadow.ours}"
            text = f"{shadow.where}, {text}" if shadow.where else text
            yield Fault(text, shadow.ours, shadow.theirs, is_warning=not _loads(shadow, survey))


def _loads(shadow: Shadow, survey: Survey) -> bool:
    if "ROCm" in shadow.where:
        return False  # Only a launcher does that.
    if shadow.variable != "PATH":
        return _STEERS_LOADING.fullmatch(shadow.variable) is not None
    # Only the recipe itself can put a folder first in the image's own PATH, as for a wrapper.
    is_added = any(shadow.theirs in survey.details[kind] for kind in ("file", "elf", "link"))
    return shadow.where in ("behind the entry point", "in a login shell") and not is_added


def _is_no_concern(path: str, survey: Survey) -> bool:
    return places.is_unused(path, survey) or places.is_private(path, survey)


def _target(link: str, text: str) -> str:
    return normpath(join(dirname(link), text)) if text else link
