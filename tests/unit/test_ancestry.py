"""Telling an older checkout from a newer one, however little of the history it has."""

import pytest

from imagebuild.errors import SourceError
from imagebuild.sources import ancestry
from tests.support.sources import Repo


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """`first`, `second` and `third` follow each other, and `side` branches off after `first`."""
    repo = Repo(tmp_path_factory.mktemp("upstream"))
    commits = {name: repo.commit(tag=name) for name in ("first", "second", "third")}
    repo.git("switch", "--quiet", "--create", "other", "first")
    return repo, commits | {"side": repo.commit(tag="side")}


def clone(upstream, folder, *fetched):
    """Return a checkout of `second` that has only what `git fetch` gives with these arguments."""
    repo = Repo(folder)
    repo.git("remote", "add", "origin", upstream[0].folder.as_uri())
    repo.git("fetch", "--quiet", "--no-tags", "origin", *fetched)
    repo.git("switch", "--quiet", "--detach", upstream[1]["second"])
    return repo


@pytest.mark.parametrize(
    "fetched",
    [
        ["third", "side"],
        ["second"],
        ["--depth=1", "second"],
        ["--depth=1", "first", "second", "third", "side"],
    ],
    ids=["whole", "stale", "shallow", "shallow with every commit"],
)
def test_a_checkout_is_behind_only_its_descendants(upstream, tmp_path, fetched):
    repo = clone(upstream, tmp_path, *fetched)
    objects = repo.git("count-objects", "--verbose")
    behind = [name for name, each in upstream[1].items() if ancestry.is_behind(tmp_path, each)]
    assert behind == ["third"]
    assert repo.git("count-objects", "--verbose") == objects


def test_the_origin_is_asked_only_about_what_the_checkout_lacks(upstream, tmp_path):
    clone(upstream, tmp_path, "second", "side").git("remote", "set-url", "origin", "../gone")
    for name in ("first", "second", "side"):
        assert not ancestry.is_behind(tmp_path, upstream[1][name])
    with pytest.raises(SourceError, match="gone"):
        ancestry.is_behind(tmp_path, upstream[1]["third"])


def test_what_is_no_commit_id_never_reaches_git(upstream, tmp_path):
    clone(upstream, tmp_path, "third").git("branch", "later", upstream[1]["third"])
    assert not ancestry.is_behind(tmp_path, "later")
