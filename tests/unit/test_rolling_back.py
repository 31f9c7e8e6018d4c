"""Which release a rollback goes to."""

import pytest

from imagebuild.release.records import Record
from imagebuild.release.rollback import release_before


def records(history):
    """Parse words such as "A>B": B took the tag from A. "A<B" is a rollback from B to A."""
    for word in reversed(history.split()):
        if "<" in word:
            kind, (digest, before) = "rollback", word.split("<")
        else:
            kind, (before, digest) = "release", word.split(">")
        tags = {"app": before or None}
        yield Record(kind=kind, run=word, digest=digest, key=digest[0], at="", tags=tags)


@pytest.mark.parametrize(
    ("history", "present", "withdrawn", "expected"),
    [
        pytest.param(">A A>B", "B", "", "A", id="the one before"),
        pytest.param(">A", "A", "", None, id="the first has none"),
        pytest.param(">A A>B A>C", "C", "", "A", id="past one that never got the tag"),
        pytest.param(">A A>B B>C", "B", "", "A", id="the newest never got the tag"),
        pytest.param(">A A>B A<B A>C", "C", "B", "A", id="to an earlier rollback"),
        pytest.param(">Z Z>A A>B B>C A<C", "A", "C", "Z", id="not forward after a long way back"),
        pytest.param(">Z Z>A A>B B>C", "C", "B", "A", id="past a withdrawn one"),
        pytest.param(">Z Z>A1 A1>C", "C", "A2", "Z", id="past another build of a withdrawn key"),
        pytest.param(">A M>B", "B", "", "A", id="past an image that was pushed by hand"),
        pytest.param(">A >B >B >C", "C", "B", "A", id="in format 1"),
        pytest.param(">A A>B B>B", "B", "", "A", id="after a release under one more tag"),
    ],
)
def test_the_release_before(history, present, withdrawn, expected):
    withdrawals = [
        Record(kind="withdrawal", run="", digest=each, key=each[0], at="")
        for each in withdrawn.split()
    ]
    found = release_before(present, "app", records(history), withdrawals)
    assert (found and found.digest) == expected
