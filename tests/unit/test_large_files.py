"""Entries of `files` that are too large to keep in memory, or to give to every check."""

import os
import random
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks import definitions, reach
from imagebuild.engine import tar_stream
from imagebuild.errors import SourceError
from imagebuild.host import content
from imagebuild.pin_types import Pins
from imagebuild.recipe import layout
from imagebuild.recipe.lint import mentions
from imagebuild.recipe.loading.project import Project
from imagebuild.steps import keys
from tests.support.project import component

DATA = random.Random(0).randbytes(3 << 20)


def with_data(project, data):
    project.write("recipes/data.bin", data)
    checks = [{"name": "a", "run": "true"}, {"name": "b", "run": 'cat "$FILES/data.bin"'}]
    one = component('bash "$FILES/data.bin"', files=["data.bin"], checks=checks)
    return project.recipe(gpu_targets=["gfx942"], components={"one": one})


def keys_and_hashes(recipe):
    [stack] = Project(recipe.parent).load(recipe).stacks
    steps = keys.keyed_steps(stack, Pins("sha256:0", {}))
    return [each.key for each in steps], [each.hash for each in definitions.of_stack(stack)]


@pytest.mark.parametrize("ending", [b"", b" $GPU_TARGETS"])
def test_keys_and_hashes_are_those_of_the_same_bytes_in_memory(project, ending):
    recipe = with_data(project, DATA + ending)
    on_disk = keys_and_hashes(recipe)
    with mock.patch.object(content, "LARGE", 1 << 30):
        assert keys_and_hashes(recipe) == on_disk


def test_an_edit_that_keeps_size_and_time_changes_the_keys_and_every_hash(project):
    recipe = with_data(project, DATA + b"1")
    before = keys_and_hashes(recipe)
    stamp = recipe.with_name("data.bin").stat().st_mtime_ns
    os.utime(project.write("recipes/data.bin", DATA + b"2"), ns=(stamp, stamp))
    after = keys_and_hashes(recipe)
    assert set(before[0]).isdisjoint(after[0])
    assert set(before[1][1:]).isdisjoint(after[1][1:])  # The first is that of the image check.


def test_it_is_never_whole_in_memory(project):
    recipe = with_data(project, bytes(40 << 20))
    keys_and_hashes(recipe)  # Imports and templates take memory once.
    tracemalloc.start()
    keys_and_hashes(recipe)
    sent = sum(map(len, tar_stream.pack({"a": content.read(recipe.with_name("data.bin"))})))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sent > 40 << 20
    assert peak < 12 << 20


@pytest.mark.parametrize(
    "later", [DATA[:-1] + b"!", DATA[:-1], DATA * 2, None], ids=["edit", "cut", "grown", "gone"]
)
def test_a_file_that_changes_after_it_was_hashed_is_never_passed_on_whole(project, later):
    path = project.write("data.bin", DATA)
    hashed, passed_on = content.read(path), []
    assert content.whole(hashed) == DATA
    path.write_bytes(later) if later else path.unlink()
    with pytest.raises(SourceError, match=r"data\.bin (changed|any more)"):
        passed_on.extend(content.chunks(hashed))
    assert sum(map(len, passed_on)) < len(DATA)


@given(
    st.lists(st.sampled_from([b"FILES", b"FIL", b"a", b"_", b" ", b"\xff", "é".encode()])),
    st.integers(1, 20),
)
def test_a_word_is_found_in_chunks_as_in_the_whole_text(pieces, size):
    text = b"".join(pieces)
    chunks = [text[at : at + size] for at in range(0, len(text), size)]
    with mock.patch.object(mentions, "unchecked_chunks", return_value=chunks):
        found = mentions.in_content(text, ["FILES"])
    assert bool(found) == layout.names(text.decode(errors="replace"), "FILES")


@pytest.mark.parametrize(
    ("script", "large"),
    [
        ("ucx_info -v", ""),
        ('bash "$FILES/plain.sh" && cat ${FILES}/plain.sh | wc', ""),
        ('cmp "$FILES"/a.bin /opt/a', "a.bin"),
        ('bash "$FILES/outer.sh"', "b.bin"),
        ('bash "$FILES/beside.sh"', "a.bin b.bin"),
        ('cat "$FILES"/*.bin', "a.bin b.bin"),
        ('cat "$FILES/$EACH.bin"', "a.bin b.bin"),
        ('cat "$FILES/a.bin"*', "a.bin b.bin"),
        ('cd "$FILES" && make', "a.bin b.bin"),
    ],
)
def test_a_check_gets_the_large_files_that_it_may_read(tmp_path, script, large):
    small = {
        "plain.sh": b"true",
        "outer.sh": b'bash "$FILES/inner.sh"',
        "inner.sh": b'# See outer.sh.\ncat "$FILES/b.bin"',
        "beside.sh": b'cat "$(dirname "$0")"/*.bin',
    }
    files = small | dict.fromkeys(["a.bin", "b.bin"], content.LargeFile(tmp_path, 1 << 20, ""))
    assert reach.files_for(script, files).keys() == {*small, *large.split()}


def test_render_copies_it_and_notices_a_change(project):
    with_data(project, DATA)
    project.run("render", "app").expect(0)
    [copy] = project.folder.glob("dockerfiles/app/**/data.bin")
    assert copy.read_bytes() == DATA
    project.run("render", "app", "--check").expect(0)
    project.write("recipes/data.bin", DATA[::-1])
    project.run("render", "app", "--check").expect(1)
