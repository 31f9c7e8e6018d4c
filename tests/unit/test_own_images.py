"""The images that a recipe's own Dockerfile names, and flags that tie code to one machine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.recipe import own_images
from tests.support.project import component

PLATFORM = "linux/amd64"
LINES = {
    "FROM tool:1 AS tool": ["tool:1"],
    "from --platform=$BUILDPLATFORM \\\n  golang as golang": ["golang"],
    'FROM "${REGISTRY}/a:${TAG:-2}-$TARGETARCH"': ["example.org/a:2-amd64"],
    "FROM first AS second": [],
    "FROM scratch": [],
    "FROM ${STACK}": [],
    "COPY --from=0 /a /a": [],
    "COPY --from=FIRST /a /a": [],
    "# COPY --from=commented /a /a\nCOPY --chown=1 --from=b/c:3 /a /a": ["b/c:3"],
    "RUN --mount=type=bind,from=d@sha256:0,target=/d --mount=from=e true": ["d@sha256:0", "e"],
    "RUN <<EOF\nFROM heredoc\nEOF": [],
}


def images(text):
    return [each.image for each in own_images.mentions(text, PLATFORM)]


@given(st.lists(st.sampled_from(sorted(LINES)), unique=True))
def test_each_image_is_found_and_can_be_renamed(lines):
    head = ["ARG STACK", "ARG REGISTRY=example.org TAG", "FROM $STACK AS first"]
    text = "".join(f"{line}\n" for line in (*head, *lines))
    expected = [image for line in lines for image in LINES[line]]
    assert images(text) == expected
    names = {image: f"pinned:{number}" for number, image in enumerate(expected)}
    renamed = own_images.renamed(text, PLATFORM, names)
    assert images(renamed) == list(names.values())
    assert ("AS tool\n" in renamed) == ("AS tool\n" in text)


@pytest.mark.parametrize(
    ("keys", "is_refused"),
    [
        ({"components": {"a": component("make CFLAGS='-O3 -march=native'")}}, True),
        ({"components": {"ucx": {"version": "1.18.0", "args": ["CFLAGS=-mcpu=native"]}}}, True),
        ({"components": {"a": component(prepare="export RUSTFLAGS=-Ctarget-cpu=native")}}, True),
        ({"env": {"CXXFLAGS": "-march=native"}}, True),
        ({"env": {"CXXFLAGS": "-march=native"}, "allow": ["native-cpu"]}, False),
        ({"components": {"a": component("make CFLAGS=-march=znver4 # not -march=native")}}, False),
        ({"components": {"a": component("sed -i s/-march=native// Makefile")}}, False),
        ({"components": {"a": component("sed -i '/-march=native/d' Makefile")}}, False),
        ({"components": {"a": component("! grep -e -march=native Makefile")}}, False),
        ({"components": {"a": component("sed -i s/-O2/-march=native/ Makefile")}}, True),
        ({"components": {"a": component("make -j$(grep -c a b) CFLAGS=-march=native")}}, True),
        ({"components": {"a": component(path="source", patches=["adds.patch"])}}, True),
        ({"components": {"a": component(path="source", patches=["removes.patch"])}}, False),
    ],
)
def test_code_for_the_compiling_machine_breaks_a_rule(project, keys, is_refused):
    project.write("recipes/source/Makefile", "")
    for name, sign in (("adds", "+"), ("removes", "-")):
        lines = f"--- a/Makefile\n+++ b/Makefile\n@@ -1 +1 @@\n{sign}CFLAGS = -march=native\n"
        project.write(f"recipes/{name}.patch", lines)
    project.recipe(**keys)
    linted = project.run("lint", "app")
    assert (linted.code, "[native-cpu]" in linted.err) == (2 if is_refused else 0, is_refused)
