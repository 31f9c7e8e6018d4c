"""The functions of the API. Each converts its arguments and calls `imagebuild.commands`.

Their keyword arguments are the command's options, with underscores. Each imports its command
when it is called, so that `load` does not wait for the Docker SDK.
"""

from imagebuild.api.functions.building import bisect, build, export, plan
from imagebuild.api.functions.recipes import diff, import_dockerfile, init, load
from imagebuild.api.functions.releasing import (
    history,
    inspect,
    promote,
    provenance,
    rollback,
    verify,
)

__all__ = [
    "bisect",
    "build",
    "diff",
    "export",
    "history",
    "import_dockerfile",
    "init",
    "inspect",
    "load",
    "plan",
    "promote",
    "provenance",
    "rollback",
    "verify",
]
