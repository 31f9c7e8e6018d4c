"""Which releases `prune` may delete."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.pipeline import expiring, wiring
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.tags import Destination
from imagebuild.release.records import Record
from imagebuild.release.retention import Line, reasons_to_keep
from imagebuild.release.rollback import release_before

MOVING = ("nightly", "stable")


@pytest.mark.parametrize(
    ("template", "inside", "outside"),
    [
        ("{recipe}-{date}", "app-20270101", ["app-nightly", "app-1.2", "app-big-20270101"]),
        ("{recipe}-{commit}", "app-0123abc-modified", ["app-stable", "app-20270101"]),
        ("n-{env.RUN}", "n-anything", ["m-1"]),
        ("ucx-{ucx.version}-*", "ucx-1.18-a", ["ucx-1.18"]),
    ],
)
def test_a_field_stands_for_any_value_that_it_can_have(template, inside, outside):
    line = Line([template], 1)
    assert [tag for tag in (inside, *outside) if line.has(tag, "app")] == [inside]


def test_a_standing_name_is_spared_whatever_matches_it():
    line = Line(["*", "{recipe}-rocm7"], 1)
    standing = ["v25.11", "v25.11-nightly", "latest", "v25.11-rocm7"]
    own = ["v25.11-20270101", "v25.11-1.1.0", "night-7"]
    assert [tag for tag in (*standing, *own) if line.spares(tag, "v25.11")] == standing


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a recipe"),
        ("app --keep 3", "both --tag and --keep"),
        ("app --tag x --expire-cache", "both --tag and --keep"),
        ("app --tag x --keep 0", "--keep"),
        ("app --tag {dtae} --keep 1", "Did you mean 'date'?"),
        ("app --tag x --keep 1", "names no repository"),
        ("--expire-cache", "needs a cache"),
    ],
)
def test_bad_options_are_refused(project, words, message):
    project.recipe()
    project.run("prune", *words.split()).expect(2, message)


def record(kind, digest, **fields):
    return Record(kind=kind, run=f"{kind} {digest}", digest=digest, at="", **fields)


def test_a_nightly_that_was_also_a_stable_release_stays():
    """A night in which nothing has changed gives the stable image one more tag."""
    tags = ["1 app", "1 night-1 nightly", "2 night-2 nightly", "2 nightly", "3 app", "4 app"]
    tags += ["5 night-5 nightly", "6 night-6 nightly"]
    releases, named = [], {}
    for digest, *own in map(str.split, tags):
        releases.insert(0, record("release", digest, tags={tag: named.get(tag) for tag in own}))
        named |= dict.fromkeys(own, digest)
    line_tags = {tag for tag in named if tag.startswith("night-")}
    reasons = reasons_to_keep(["1", "2"], releases, [], named, line_tags)
    assert (reasons.get("1"), reasons.get("2")) == ("it was also released as app", None)


@given(
    st.lists(st.tuples(st.sets(st.sampled_from(MOVING)), st.booleans(), st.booleans()), max_size=9),
    st.integers(1, 3),
)
def test_no_other_tag_loses_its_image_or_its_way_back(nights, keep):
    releases, withdrawals, named = [], [], {}
    for number, (moving, is_withdrawn, is_cut_short) in enumerate(nights):
        digest, tags = str(number), [f"night-{number}", *sorted(moving)]
        releases.insert(0, record("release", digest, tags={tag: named.get(tag) for tag in tags}))
        named |= {} if is_cut_short else dict.fromkeys(tags, digest)
        withdrawals += [record("withdrawal", digest)] * is_withdrawn

    old = Line(["night-*"], keep).digests(releases, "app")[keep:]
    line_tags = {f"night-{number}" for number in range(len(nights))}
    deleted = set(old) - reasons_to_keep(old, releases, withdrawals, named, line_tags).keys()
    needed = set()
    for tag in MOVING:
        had_it = [each.digest for each in releases if tag in each.tags]
        present = named.get(tag) or next(iter(had_it), "")
        before = release_before(present, tag, releases, withdrawals)
        needed |= {present, had_it[0]} if tag in named else set()
        needed |= {before.digest} if before else set()
    assert deleted == set(old) - needed


def test_the_cache_keeps_what_a_shipped_recipe_uses_beside_the_projects_own(project):
    """It is built from the lock that ships with it, so the project shows no sign of it."""
    project.recipe(f"registry.example.org/base@sha256:{'1' * 64}")
    recipes = Project(project.folder / "recipes")
    used = expiring.in_use(recipes, Destination(), wiring.services(print))
    assert any(tag.endswith("-of-v26.5-ainic") for tag in used.compiler_caches)
