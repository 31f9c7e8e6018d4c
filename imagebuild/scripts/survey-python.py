"""Prints what pip would know of this Python: its wheel tags, its markers and its packages.

It runs in the base, on Python 3.8 or later.
"""

import json
from importlib import metadata

from pip._vendor.packaging import markers, tags

packages = [
    {"name": each.metadata["Name"], "version": each.version, "requires": each.requires or []}
    for each in metadata.distributions()
    if each.metadata and each.metadata["Name"] and each.version
]
described = {
    "tags": [str(tag) for tag in tags.sys_tags()],
    "markers": markers.default_environment(),
    "packages": packages,
}
print("python:", json.dumps(described))
