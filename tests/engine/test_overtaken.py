"""A pipeline that reaches `promote` after that of a later commit."""

import pytest

from tests.support.crash_points import REGISTRIES
from tests.support.sources import Repo

pytestmark = pytest.mark.xdist_group("releases")


@pytest.fixture
def overtaken(campaign):
    """The commit `new` has released the candidate. The checkout is at `old`, of the first image."""
    made = campaign.releases[next(iter(REGISTRIES))]
    with made.copy() as site:
        repo = Repo(site.project.folder)
        site.recipe(1)
        repo.commit(tag="old")
        site.recipe(3)
        repo.commit(tag="new")
        assert site.promote(made.candidate).expect(0).recipe["published"]
        repo.git("switch", "--quiet", "--detach", "old")
        yield site, made, repo


def test_an_older_pipeline_leaves_the_tags_and_a_revert_moves_them(overtaken):
    site, made, repo = overtaken
    new = repo.git("rev-parse", "new^{commit}")
    for _ in range(2):  # The second time, the newest release is of another line.
        result = site.promote(made.first, "--tag=app", "--tag=fresh")
        result.expect(0, new[:7], "newer than this checkout")
        assert (result.recipe["published"], result.recipe["newer_commit"]) == (False, new)
        assert (site.released(), site.repository.digest("fresh")) == ([made.candidate] * 2, None)
        site.promote(made.second, "--tag=another-line").expect(0)
        assert site.repository.digest("another-line") == made.second

    repo.git("switch", "--quiet", "main")
    repo.git("revert", "--no-edit", "HEAD")
    site.promote(made.first).expect(0)
    assert site.released() == [made.first] * 2


def test_a_revert_overtakes_the_pipeline_of_the_commit_that_it_undoes(overtaken):
    """The revert has nothing to compile, and its image has the tags already."""
    site, made, repo = overtaken
    repo.git("switch", "--quiet", "main")
    site.recipe(2)
    repo.commit(tag="bad")
    repo.git("revert", "--no-edit", "HEAD")
    assert not site.promote(made.candidate).expect(0).recipe["published"]
    repo.commit({"notes.txt": "A commit that undoes nothing needs no record."})
    before = site.repository.tags()
    site.promote(made.candidate).expect(0)
    assert site.repository.tags() == before

    repo.git("switch", "--quiet", "--detach", "bad")
    site.promote(made.second).expect(0, "newer than this checkout")
    assert site.released() == [made.candidate] * 2
    site.run("rollback").expect(0)
    assert site.released() == [made.second] * 2


def test_the_same_commit_releases_another_image_and_any_commit_rolls_back(overtaken):
    site, made, repo = overtaken
    site.run("rollback").expect(0)
    assert site.released() == [made.second] * 2
    repo.git("switch", "--quiet", "main")
    site.promote(made.candidate, "--reinstate").expect(0)
    site.promote(made.first).expect(0)
    assert site.released() == [made.first] * 2


def test_a_release_from_a_commit_that_nobody_has_stops_nothing(overtaken):
    site, made, repo = overtaken
    (repo.folder / ".git").rename(site.project.home / "earlier.git")
    Repo(repo.folder).commit()
    site.promote(made.first).expect(0, "cannot tell whether")
    assert site.released() == [made.first] * 2
