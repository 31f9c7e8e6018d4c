"""Telling our records in BuildKit's cache from those of others. Nothing is pruned here."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from imagebuild.engine import buildkit_notes
from imagebuild.engine.builders import buildkit_trace
from imagebuild.engine.buildkit_cache import CacheRecord, made_by
from imagebuild.engine.buildkit_notes import PlainProgress, Span
from tests.unit.test_buildkit_trace import RECORDED

COPY = "[a.build 1/2] COPY build.sh /imagebuild/a/"
RUN = "[a.build 2/2] RUN SOURCE_DATE_EPOCH=946684800 bash /imagebuild/a/_compile.sh"
OF_RUN = f"mount / from exec /bin/sh -c {RUN.partition('RUN ')[2]}"
CONTEXT = "[internal] load remote build context"
KINDS = {COPY: "fileop target", RUN: OF_RUN, CONTEXT: "http url http://build-context-x"}


def ours(spans, *records):
    return {each.id for each in made_by({Path("build"): spans}, records)[Path("build")]}


def test_another_builds_records_stay_even_if_made_meanwhile():
    spans = [Span("1", COPY, 0, 2, True), Span("2", RUN, 2, 99, True)]
    records = [
        CacheRecord("copy", COPY, 1),
        CacheRecord("run", OF_RUN, 3),
        CacheRecord("their copy", "[2/2] COPY a b", 1),
        CacheRecord("their run", "mount / from exec /bin/sh -c make", 3),
        CacheRecord("their cache", "cached mount /root/.cache from exec /bin/sh -c make", 3),
        CacheRecord("their base", "from local ", 3),
        CacheRecord("another home's", OF_RUN, 100),
    ]
    assert ours(spans, *records) == {"copy", "run"}


def test_a_vertex_that_made_no_record_claims_none():
    assert ours([Span("1", COPY, 0, 2, False)], CacheRecord("theirs", "fileop target", 1)) == set()


@given(
    st.lists(st.tuples(st.sampled_from([*KINDS]), st.integers(0, 30), st.integers(0, 5))),
    st.lists(st.tuples(st.sampled_from([COPY, CONTEXT]), st.integers(0, 35)), max_size=4),
)
def test_records_that_cannot_be_told_apart_all_stay(vertexes, others):
    spans = [Span("", name, start, start + took + 1, True) for name, start, took in vertexes]
    own = [
        CacheRecord(f"own {n}", KINDS[each.name], each.start + 0.5) for n, each in enumerate(spans)
    ]
    theirs = [CacheRecord(f"their {n}", KINDS[name], at) for n, (name, at) in enumerate(others)]
    assert ours(spans, *own) == {each.id for each in own}
    assert ours(spans, *own, *theirs) <= {each.id for each in own}


def test_a_vertex_that_docker_20_10_has_started_has_a_time_and_no_record_yet():
    [span] = buildkit_trace.spans({"id": "moby.buildkit.trace", "aux": RECORDED[0]})
    assert (span.name, span.end, span.made_a_record) == ("[2/2] RUN echo hello", None, False)
    assert round(span.start, 2) == 1798288647.94


def test_of_buildxs_vertexes_only_those_that_are_done_made_a_record():
    progress = PlainProgress()
    for line in ("#1 a", "#2 b", "#1 DONE 0.1s", "#2 CACHED", "#3 c", "DONE 1s", "#3 ERROR: no"):
        progress.read(f"{line}\n")
    made = {span.name: span.made_a_record for span in progress.spans(0, 1)}
    assert made == {"a": True, "b": False, "c": False}


def test_notes_that_are_cut_short_are_read_as_far_as_they_go(tmp_path):
    line = '{"vertex": "1", "name": "a", "start": %d, "end": 9, "made_a_record": true}\n'
    (tmp_path / "notes").write_text(line % 1 + line % 5 + line[:20])
    assert buildkit_notes.read(tmp_path / "notes") == [Span("1", "a", 1, 9, True)]
