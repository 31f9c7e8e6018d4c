"""Which of its component's files a check gets. A large one is sent only if it may be read."""

import re
from collections.abc import Mapping

from imagebuild.host.content import Content
from imagebuild.recipe import layout

# The ways in which a script learns of the folder that it lies in.
_OWN_PLACE = re.compile(r"\$\{?0|BASH_SOURCE|__file__|argv\[0\]|sys\.path")


def files_for(script: str, files: Mapping[str, Content]) -> dict[str, Content]:
    """Return the small files, and each large one that the script or its helpers may read.

    Such a file is named by one of them. If one uses the folder in any other way than to name a
    file in it, as `$FILES/*` and `$FILES/$EACH` do, it may read them all.
    """
    small = {name: content for name, content in files.items() if isinstance(content, bytes)}
    if len(small) == len(files):
        return dict(files)
    one_file = re.compile(
        rf"""\$\{{?FILES\}}?"?/["']?({"|".join(map(re.escape, files))})["']?(?![^\s;&|)<>`])"""
    )
    reached: set[str] = set()
    texts = [script]
    while texts:
        text = texts.pop()
        if layout.names(one_file.sub("", text), "FILES") or _OWN_PLACE.search(text):
            return dict(files)
        named = {name for name in files.keys() - reached if layout.names(text, name)}
        reached |= named
        texts += (small[name].decode(errors="replace") for name in named & small.keys())
    return {name: each for name, each in files.items() if name in small or name in reached}
