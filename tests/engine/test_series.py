"""Records are all found, in few requests, whatever the registry's list of tags shows."""

import pytest

from imagebuild.oci.reference import Reference
from imagebuild.oci.registry import Registry
from imagebuild.release.attachments import Attachments
from imagebuild.release.records import Record
from tests.support.profiles import Harbor, Quay

DIGEST = "sha256:" + "d" * 64


def beside(proxy, repository):
    """The image's records, as a new command sees them."""
    image = Reference.parse(f"{proxy.address}/{repository.path}@{DIGEST}")
    return Attachments(Registry(print, lambda _: False), image)


def record(kind, run):
    return Record(kind=kind, run=run, digest=DIGEST, at="")


def read(proxy, repository):
    return sorted((each.run, each.kind) for each in beside(proxy, repository).read_records())


def test_many_runs_are_read_in_few_requests_with_or_without_a_current_list(repository):
    runs = [f"run{number:02}" for number in range(66)]
    expected = [*((run, "end") for run in runs), ("unended", "start")]
    with Quay(repository.address) as proxy:
        writer = beside(proxy, repository)
        for run in runs:
            writer.add_record(record("start", run))
            writer.add_record(record("end", run))
        writer.add_record(record("start", "unended"))
        for _ in ("stale", "current"):
            proxy.requests.clear()
            assert read(proxy, repository) == expected
            assert proxy.count() < 30
            proxy.cache.clear()

        proxy.fail("GET .*/blobs/", 404, times=99)
        assert read(proxy, repository) == expected


@pytest.mark.parametrize("mutable", [".*", ""], ids=["mutable tags", "immutable tags"])
def test_two_writers_that_take_one_number_lose_nothing(repository, mutable):
    with Harbor(repository.address, mutable=mutable) as proxy:
        other = beside(proxy, repository)
        proxy.fail("PUT .*-00000001$", before=lambda: other.add_record(record("upload", "quick")))
        beside(proxy, repository).add_record(record("upload", "slow"))
        assert read(proxy, repository) == [("quick", "upload"), ("slow", "upload")]


def test_a_command_sees_what_another_adds_after_it_has_listed_the_tags(repository):
    with Harbor(repository.address) as proxy:
        first, second = beside(proxy, repository), beside(proxy, repository)
        for run, writer in zip("abcde", (first, second, second, first, second), strict=True):
            writer.add_record(record("withdrawal", run))
        assert sorted(each.run for each in first.read_records()) == [*"abcde"]
        assert proxy.count("tags/list") == 2
