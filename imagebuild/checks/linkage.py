"""The static check that every image gets: each ELF file finds its libraries, and finds ours."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from imagebuild.text.excerpt import printable


def judge(lines: Iterable[str]) -> tuple[bool, str]:
    """Return whether the output of survey-linkage.sh is a pass, and the text that explains it."""
    ours: dict[str, set[str]] = defaultdict(set)
    loads: list[tuple[str, str, str]] = []
    faults: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        match line.rstrip("\n").split("\t"):
            case ["has", file, real]:
                ours[PurePosixPath(file).name].add(real)
            case ["gets", file, name, real]:
                loads.append((file, name, real))
            case ["lacks", file, message]:
                faults[message.removeprefix(f"{file}: ").split(" (required by")[0]].append(file)

    for file, name, real in loads:
        if not real:
            faults[f"{name} is not found; was it there only at build time?"].append(file)
        elif name in ours and real not in ours[name]:
            faults[f"{name} resolves to {real}, not to our {min(ours[name])}"].append(file)
    if faults:
        return False, "\n".join(
            f"{fault} ({_name_first(files)})" for fault, files in faults.items()
        )
    count = len({file for file, _, _ in loads})
    if count == 0:
        return True, "no file in a prefix loads a library"
    return True, f"{count} ELF files find their libraries, and ours where we have one"


def warnings(lines: Iterable[str]) -> tuple[str, ...]:
    """Return a warning for each search path on which the base's file hides one of ours."""
    shadowed: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    seen = set()
    for line in lines:
        match line.rstrip("\n").split("\t"):
            case ["shadowed", where, variable, theirs, ours] if (variable, theirs) not in seen:
                seen.add((variable, theirs))
                shadowed[where, variable].append((theirs, ours))

    found = []
    for (where, variable), [(theirs, ours), *others] in shadowed.items():
        message = f"{variable} leads to {theirs}, and not to our {ours}"
        if where:
            message = f"{where}, {message}"
        if others:
            message += f"; likewise for {len(others)} more"
        found.append(printable(message, 1000))
    return tuple(found)


def _name_first(files: list[str]) -> str:
    """Name the first file for a message, and count the rest."""
    first, *others = sorted(set(files))
    return f"for {first}" + (f" and {len(others)} more" if others else "")
