"""The kinds of source, and the keys of a component that belong to them."""

from imagebuild.recipe.spec import ComponentSpec
from imagebuild.sources.kinds import file, git, path, url
from imagebuild.sources.source import Source

KINDS: tuple[type[Source], ...] = (url.Download, file.PrivateFile, path.LocalSource, git.GitSource)

CHOOSING_KEYS = {key: kind for kind in KINDS for key in kind.keys}
"""The keys of which a component has at most one, each with the kind that it chooses."""

SOURCE_KEYS = tuple(dict.fromkeys(key for kind in KINDS for key in (*kind.keys, *kind.other_keys)))


def chosen_by(spec: ComponentSpec) -> dict[str, type[Source]]:
    """Return those of the choosing keys that a component has, each with its kind."""
    return {key: kind for key, kind in CHOOSING_KEYS.items() if getattr(spec, key)}
