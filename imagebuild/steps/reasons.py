"""Why a step has to be built: which of its inputs changed."""

from collections.abc import Iterable, Mapping

Inputs = Mapping[str, str]

CACHED = "unchanged"
IN_CACHE = "from the cache"
PUBLISHED = "the registry has the whole image"


def reason_to_build(inputs: Inputs, earlier_builds: Iterable[Inputs]) -> str:
    """Names what differs from the most alike of `earlier_builds`, which come newest first."""
    differences = [_changed(inputs, earlier) for earlier in earlier_builds]
    if not differences:
        return "not built before"
    changed = min(differences, key=len)
    if not changed:
        return "its image is incomplete"
    if "base" in changed:
        return "base changed"
    # Rendered text changes along with what it is rendered from, and that says more.
    telling = [name for name in changed if name not in ("Dockerfile", "manifest.json")]
    if "args" in telling:
        telling = [name for name in telling if not name.endswith("/build.sh")]
    names = [_plainly(name) for name in telling or changed]
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return f"{', '.join(names[:4])}{more} changed"


def _changed(now: Inputs, before: Inputs) -> list[str]:
    return sorted(name for name in {*now, *before} if now.get(name) != before.get(name))


def _plainly(name: str) -> str:
    if name.startswith("components/"):
        _, component, file = name.split("/")
        return f"{component}'s {file.replace('.sh', ' script')}"
    return {"manifest.json": "manifest"}.get(name, name.removeprefix("step "))
