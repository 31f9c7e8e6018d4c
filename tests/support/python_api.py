"""Call the Python API inside a test's project, and read the examples of docs/reference.md."""

import os
import re
from contextlib import chdir, contextmanager
from unittest import mock

from tests.support.project import ROOT

_EXAMPLE = re.compile(r"(<!-- needs an engine -->\n)?```python\n(.*?)```", re.DOTALL)


def examples(*, with_engine):
    found = _EXAMPLE.findall((ROOT / "docs/reference.md").read_text())
    return [code for marker, code in found if bool(marker) == with_engine]


@contextmanager
def inside(project, **env):
    with mock.patch.dict(os.environ, project.environment(**env), clear=True), chdir(project.folder):
        yield
