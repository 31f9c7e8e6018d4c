"""`bisect` on published images that cannot simply be built again."""

import json
from unittest import mock

from tests.support import bisecting
from tests.support.bisecting import nightly
from tests.support.sources import Repo, apt_repository


def test_an_apt_update_is_found_though_the_old_version_has_gone(project, bases, web, repository):
    apt_repository(web.folder, ["Package: tool\nVersion: 1"])
    base = bases.new(f"RUN echo 'deb [trusted=yes] {web.url} ./' >/etc/apt/sources.list", "tools")
    keys = {"apt": ["tool"], "publish": {"repository": str(repository)}}
    project.recipe(base, **keys)
    good = nightly(project, "monday")
    apt_repository(web.folder, ["Package: tool\nVersion: 2"])
    bad = nightly(project, "tuesday")
    bases.forget()

    check = {"name": "is old", "run": "dpkg-query --show tool", "expect": "1"}
    project.recipe(base, checks=[check], **keys)
    result = project.run("bisect", good, bad, "--json").expect(0)
    assert bisecting.found(result) == ("recipe", "tool=1", "tool=2")
    assert result.json["builds"] == 0


def test_an_image_of_an_earlier_imagebuild_works_or_is_refused(
    project, published_base, repository, tmp_path
):
    upstream = Repo(tmp_path / "upstream")
    upstream.commit({"state": "fine"})
    library = bisecting.library(upstream, branch="main")
    publish = {"publish": {"repository": str(repository)}}
    project.recipe(published_base, components={"lib": library}, **publish)
    project.run("lock", "app").expect(0)
    Repo(project.folder).commit()
    with mock.patch("imagebuild.release.provenance.asdict", return_value=None):  # It had no pins.
        release = project.build("--push").expect(0).recipe["tags"][0]
        upstream.commit({"other": "file"})
        refreshed = nightly(project, "monday")
    project.run("bisect", release, "app").expect(2, "build the same image")
    project.run("bisect", release, refreshed).expect(2, "source commit changed", "stored no pins")

    # Another version has other keys, so its image is made again from its commit and its pins.
    with (
        mock.patch("imagebuild.release.provenance.__version__", "0.0.1"),
        mock.patch("imagebuild.steps.keys.KEY_FORMAT", "0"),
    ):
        guilty = upstream.commit({"state": "faulty"})
        project.recipe(published_base, components={"lib": library | {"checks": []}}, **publish)
        Repo(project.folder).commit()
        other = nightly(project, "tuesday")
    check = f"--set=lib.checks={json.dumps([bisecting.WORKS])}"
    result = project.run("bisect", release, other, check, "--json").expect(
        0, "imagebuild 0.0.1 made"
    )
    assert result.json["culprit"]["commit"] == guilty
