"""Why a step has to be built: which of its inputs changed."""

from collections.abc import Iterable, Mapping

Inputs = Mapping[str, str]

CACHED = "unchanged"
IN_CACHE = "from the cache"
PUBLISHED = "the registry has the whole image"

REBUILD = "--rebuild"

_MAX_NAMED = 4


def reason_to_build(inputs: Inputs, earlier_builds: Iterable[Inputs]) -> str:
    """Name the inputs that differ from the most similar earlier build. In a tie, the first wins."""
    differences = [_changed(inputs, earlier) for earlier in earlier_builds]
    if not differences:
        return "not built before"
    changed = min(differences, key=len)
    if not changed:
        return "its image is incomplete"
    if "base" in changed:
        return "base changed"
    # Generated files change whenever what they are made from does, so name that cause instead.
    causes = [name for name in changed if name not in ("Dockerfile", "manifest.json")]
    if "args" in causes:
        causes = [name for name in causes if not name.endswith("/build.sh")]
    names = list(dict.fromkeys(map(_display_name, causes or changed)))
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return f"{', '.join(names[:_MAX_NAMED])}{more} changed"


def superseded(names: Iterable[str]) -> str:
    """Return the reason of a step whose image was built on earlier results of these compiles."""
    return f"--rebuild has changed {', '.join(names)}"


def _changed(now: Inputs, before: Inputs) -> list[str]:
    return sorted(name for name in {*now, *before} if now.get(name) != before.get(name))


def _display_name(name: str) -> str:
    if name.startswith("components/"):
        _, component, *_, file = name.split("/")
        return f"{component}'s {file.replace('.sh', ' script')}"
    if name.startswith("pip/"):
        return "pip packages"
    if name.startswith("apt-sources/"):
        return "apt sources"
    if name == "manifest.json":
        return "manifest"
    return name.removeprefix("step ")
