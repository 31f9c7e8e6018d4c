"""An appended image gets the variables that the ENV instruction of its Dockerfile would give."""

import subprocess

from hypothesis import given
from hypothesis import strategies as st

from imagebuild.steps import environment

NAMES = st.sampled_from(["PATH", "LD_LIBRARY_PATH", "OTHER"])
ENTRIES = ["", "/a", "/b c", "$PATH", "${PATH}", "$OTHER", "${OTHER}", "$OTHER/x", "'\"\\"]
VARIABLES = st.dictionaries(NAMES, st.lists(st.sampled_from(ENTRIES), max_size=4).map(":".join))


@given(changes=st.lists(VARIABLES, min_size=1, max_size=3), before=VARIABLES)
def test_applying_changes_equals_expanding_their_instruction(changes, before):
    # ENV quotes and expands as a shell does, and all its words see the values from before it.
    words = " ".join(environment.assignments(changes))
    script = f'[ -n "$HAS_PATH" ] || unset PATH; IFS=; printf "%s\\n" {words}'
    env = {**before, "HAS_PATH": "1" if "PATH" in before else ""}
    said = subprocess.run(["/bin/sh", "-c", script], env=env, capture_output=True, text=True)
    expanded = dict(line.split("=", 1) for line in said.stdout.splitlines() if line)
    assert environment.applied(changes, before) == before | expanded
