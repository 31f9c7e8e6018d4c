"""The overlay of a layered SIF, from the listings of a base and an image."""

import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.exporting import overlay

TREES = st.recursive(
    st.sampled_from("fl"),
    lambda inner: st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
ROOTS = st.dictionaries(st.sampled_from("abc"), TREES)
SHARED = {"shared": "f 1.5 0 644 0 0 0.0"}


def listing(tree, ctime, folder=""):
    found = {}
    for name, inner in tree.items():
        path = posixpath.join(folder, name)
        if isinstance(inner, dict):
            found |= {path: f"d {ctime} 0 755 0 0 0.0", **listing(inner, ctime, path)}
        else:
            found[path] = f"{inner} {ctime} 0 644 0 0 0.0"
    return found


def within(path, tops):
    return any(f"{path}/".startswith(f"{top}/") for top in tops)


@given(ROOTS, ROOTS, st.data())
def test_the_overlay_on_the_base_gives_the_image(below, above, data):
    base, image = listing(below, "1.5") | SHARED, listing(above, "2.5") | SHARED
    for path in sorted(base.keys() & image.keys()):
        if base[path][0] == image[path][0] and data.draw(st.booleans()):
            image[path] = base[path]  # No layer has touched it.
    found = overlay.between(base, image, ())

    folders = {path for path, header in found.headers.items() if header.isdir()}
    hidden = [*found.copied, *found.headers.keys() - folders]
    mounted = {path: each for path, each in base.items() if not within(path, hidden)}
    mounted |= {
        path: image[path] for path in image if path in folders or within(path, found.copied)
    }
    assert mounted == image
    assert all(posixpath.dirname(path) in {"", *folders} for path in (*hidden, *folders))
    assert all(base.get(path) != image[path] for path in found.copied)


@pytest.mark.parametrize(("below", "above"), [("1.5", "2.5"), ("1.0000000000", "1.0000000000")])
def test_there_is_none_if_no_ctime_proves_that_a_file_is_shared(below, above):
    assert overlay.between(listing({"a": "f"}, below), listing({"a": "f"}, above), ()) is None


def test_a_path_may_hold_any_character():
    records = ["d 1.5 0 755 0 0 0.0 /", "f 1.5 0 644 0 0 0.0 /a /b\n", ""]
    assert overlay.parse(records) == {"a /b\n": "f 1.5 0 644 0 0 0.0"}


def test_only_a_sif_can_be_layered(project):
    project.recipe()
    refused = project.run("export", "app", "--format=sqsh", "--layered", "--output=app.sqsh")
    refused.expect(2, "--layered needs --format sif")
