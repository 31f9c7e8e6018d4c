"""What `history --contains` takes for a match."""

import json
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imagebuild.errors import UsageError
from imagebuild.release import packing
from imagebuild.release.records import Contents
from imagebuild.release.searching import Query

COMMIT = "e1b8a3ae" * 5


def answer(query, kind, name, version, source=("", "")):
    """True or False, or None if it cannot tell."""
    components = {name: {"version": version, "commit": COMMIT}} if kind == "component" else {}
    row = "" if components else "\t".join([kind, name, version, *source])
    manifest = packing.pack(json.dumps({"components": components}))
    matches, doubts = Query.parse(query).search(
        Contents(manifest=manifest, packages=packing.pack(row))
    )
    return True if matches else None if doubts else False


@pytest.mark.parametrize(
    ("query", "kind", "version", "expected"),
    [
        ("x<1.18", "component", "1.9.0", True),
        ("x<1.18", "component", "1.18.0", False),
        ("x<1.18", "component", "1.18.0-rc1", True),
        ("X >= 7.1, < 7.2", "component", "rocm-7.1.1", True),
        ("x<7.1", "component", "develop", None),
        ("x<7.1", "component", COMMIT, None),
        ("x<7.1", "component", None, None),
        ("x", "component", None, True),
        ("x=develop", "component", "develop", True),
        ("x=e1b8a3a", "component", "develop", True),
        ("x=0123456", "component", "7.1.0", False),
        ("x<1.3", "deb", "1:1.2.13-1", True),
        ("x<1:1.3", "deb", "2:1.2-1", False),
        ("x<=2.41", "deb", "2.41-12", True),
        ("x<2.41", "deb", "2.41~rc1-1", True),
        ("x<3.0.11-1~deb12u2", "deb", "3.0.11-1~deb12u1", True),
        ("x<3.0.11-1~deb12u2", "deb", "3.0.11-1", False),
        ("x=1.18.1", "deb", "1.18.1+ds-2", True),
        ("x>=5.6.0", "deb", "5.6.1+really5.4.5-1", False),
        ("x=1.1.*", "deb", "1:1.18.0-1", False),
        ("x=1.18.*", "deb", "1:1.18.0-1", True),
        ("x<2.34-100.el9", "rpm", "2.34-83.el9_3.7", True),
        ("x<3.1", "rpm", "1:3.0.7-27.el9", True),
        ("x>1.0", "rpm", "1.0~rc1-1", False),
        ("x<2.9", "pypi", "2.9.0a0+git1234", True),
        ("x==2.9", "pypi", "2.9.0+rocm7.1", True),
        ("x<2.9", "pypi", "2.10.0", False),
        ("x<2.9", "pypi", "nightly", None),
        ("xy", "pypi", "1", False),
    ],
)
def test_each_kind_has_its_own_order_of_versions(query, kind, version, expected):
    assert answer(query, kind, "x", version) is expected


def test_a_package_is_found_by_its_source_and_by_any_spelling_that_pypi_allows():
    assert answer("glibc<2.40", "deb", "libc6", "9", ("glibc", "2.39-1"))
    assert answer("Flash_Attn", "pypi", "flash-attn", "2.8")
    assert answer("libstdc++6", "deb", "libstdc++6", "14.2.0-19")


@pytest.mark.parametrize("typed", ["", "<1", "ucx<", "ucx 1.18", "ucx<new", "ucx<1.*", "ucx<<1"])
def test_a_query_that_means_nothing_is_refused(typed):
    with pytest.raises(UsageError, match="--contains cannot take"):
        Query.parse(typed)


PART = st.lists(st.sampled_from("019ab.+~"), max_size=3).map("".join)
DEBIAN = st.builds("{}:1{}-1{}".format, st.integers(0, 1), PART, PART)


@pytest.mark.skipif(not shutil.which("dpkg"), reason="needs dpkg")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(DEBIAN, DEBIAN)
def test_whole_debian_versions_are_ordered_as_dpkg_orders_them(a, b):
    is_less = subprocess.run(["dpkg", "--compare-versions", a, "lt", b]).returncode == 0
    assert answer(f"x<{b}", "deb", "x", a) is is_less
