"""Which images a recipe's own tags may move to, and which commit they are said to be of."""

import json
import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest

from imagebuild.checks import definitions
from imagebuild.oci import registry as oci_registry
from imagebuild.oci.names import KEY_LABEL
from imagebuild.oci.reference import Reference
from imagebuild.pins.resolver import PinResolver
from imagebuild.pipeline import loading, wiring
from imagebuild.pipeline.typed_options import TypedOptions
from imagebuild.recipe.loading import overrides
from imagebuild.recipe.revision import Revision
from imagebuild.release import provenance
from imagebuild.release.attachments import Attachments
from imagebuild.release.recording import Author, entry_of
from imagebuild.steps import keys, manifest
from tests.contract.registry import Registry
from tests.support.project import component
from tests.support.sources import Repo, archive, patch

BASE = f"example.invalid/base@sha256:{'b' * 64}"
CHECK = {"name": "runs", "run": "true"}


class Site:
    """A committed project, and a registry that takes candidates without a build."""

    def __init__(self, project, registry):
        self.project, self.registry = project, registry
        self.name = f"{registry.address}/app"
        project.env["IMAGEBUILD_REPOSITORY"] = self.name
        project.write(".gitignore", "*.o\n")
        project.write("src/file", "one\n")
        project.write("bundles/b-1.tgz", archive({"file": "b"}))
        project.write("recipes/fix.patch", patch("file", "one", "two"))
        project.write("recipes/components/c/component.yaml", "build: 'true'\n")
        components = {
            "a": component(version="1", path="../src", patches=["fix.patch"]),
            "b": component(version="1", file="b-{version}.tgz"),
            "c": {},
        }
        project.recipe(BASE, "parent", components=components, checks=[CHECK])
        self.recipe()
        project.run("lock", "--all", "--source-dir=bundles").expect(0)
        self.repo = Repo(project.folder)
        self.commit = self.repo.commit()

    def recipe(self, **keys):
        self.project.recipe(extends="parent", **keys)

    def planned(self, settings=(), sources=()):
        """Return the stack, its pins, its key and its revision, as `build` would find them."""
        with chdir(self.project.folder):
            project = loading.open_project(print, Path("recipes"))
            changes = overrides.parse(settings, sources)
            loaded = loading.load_recipes(print, project, ["app"], overrides=changes)
            [target] = wiring.targets(project, loaded.recipes, writable=False)
            resolver = PinResolver(wiring.services(print), locked=True)
            pins = resolver.complete(target)
            key = keys.keyed_steps(target.stack, pins)[-1].key
            typed = TypedOptions(settings, sources)
            found = wiring.checkouts(loaded, [target], typed, resolver, is_building=True)
            revision = found["app"].revision_of(key)
        return SimpleNamespace(stack=target.stack, pins=pins, key=key, revision=revision)

    def upload(self, *settings, kind="upload"):
        """Store a candidate that has passed its checks, and return its digest."""
        made = self.planned(settings)
        content = manifest.render(made.stack, made.pins, {})
        labels = manifest.as_label(content) | {KEY_LABEL: made.key}
        digest = self.registry.add_image("app", f"candidate-{made.key}", labels)
        image = Reference.parse(self.name).at(digest)
        beside = Attachments(oci_registry.Registry(print, lambda _: False), image)
        facts = {"key": made.key, "revision": made.revision, "host": "", "environ": {}, "now": ""}
        statement = provenance.render(image, made.stack, json.loads(content), **facts)
        beside.add_document("provenance", statement)
        passes = [entry_of(c, c.result("pass", "")) for c in definitions.of_stack(made.stack)]
        revision = made.revision if kind == "upload" else Revision(None)
        author = Author("app", made.key, "host", (), revision)
        beside.add_record(author.record(kind, digest, checks=tuple(passes), after=("upload",)))
        return digest

    def promote(self, digest, *options):
        return self.project.run("promote", "app", "--json", "--digest", digest, *options)


@pytest.fixture
def site(project, monkeypatch):
    project.env["DOCKER_HOST"] = "unix:///nonexistent"
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    with Registry() as registry:
        yield Site(project, registry)


@pytest.mark.parametrize(
    ("name", "is_modified"),
    [
        ("recipes/app.yaml", True),
        ("recipes/parent.yaml", True),
        ("recipes/fix.patch", True),
        ("recipes/components/c/component.yaml", True),
        ("recipes/components/c/build.sh", True),
        ("src/file", True),
        ("src/new/file", True),
        ("src/ignored.o", False),
        ("recipes/another.yaml", False),
        ("README.md", False),
    ],
)
def test_only_an_edit_of_what_the_image_is_made_from_counts(site, name, is_modified):
    path = site.project.folder / name
    site.project.write(name, (path.read_text() if path.exists() else "") + "# edited\n")
    assert site.planned().revision == Revision(site.commit, is_modified)


def test_a_moved_pin_is_an_edit_and_an_added_one_is_not(site):
    site.project.write("bundles/b-1.tgz", archive({"file": "another"}))
    site.project.run("lock", "parent", "--update", "--source-dir=bundles").expect(0)
    assert site.planned().revision.is_modified
    site.repo.git("rm", "--cached", "recipes/parent.lock")
    site.repo.git("commit", "--message", "no lock")
    assert not site.planned().revision.is_modified


def test_a_deleted_source_and_an_ignored_recipe_count_too(site):
    site.project.write("src/second", "")
    site.repo.commit()
    site.repo.git("rm", "src/second")
    assert site.planned().revision.is_modified
    site.repo.git("rm", "--cached", "recipes/app.yaml")
    site.repo.commit({".gitignore": "app.yaml\n"})
    assert site.planned().revision.is_modified


def test_an_exact_copy_of_a_source_changes_nothing(site):
    shutil.copytree(site.project.folder / "src", site.project.folder / "copy")
    copies = site.planned(["a.version=1"], ["a=copy", "b=bundles/b-1.tgz"])
    assert (copies.key, copies.revision) == (site.planned().key, Revision(site.commit))


@pytest.mark.parametrize(
    ("settings", "sources"), [([], ["a=other"]), ([], ["b=other"]), (["b.path=other"], [])]
)
def test_a_stand_in_does_not_get_the_version_of_what_it_replaces(site, settings, sources):
    site.project.write("other/file", "other")
    made = site.planned(settings, sources)
    name = [*settings, *sources][0][0]
    described = json.loads(manifest.render(made.stack, made.pins, {}))["components"][name]
    assert (described["version"], described["local"]) == (None, "tree")
    assert described["sha256"] == made.pins.sources[name]
    assert made.revision.overrides


def test_a_candidate_is_released_as_of_its_own_commit_after_the_recipe_has_moved_on(site):
    digest = site.upload()
    same_image = site.repo.commit({"README.md": ""})
    assert site.promote(digest, "--tag={commit}").recipe["tags"] == [
        f"{site.name}:{same_image[:7]}"
    ]
    site.recipe(env={"LATER": "1"})
    site.repo.commit()
    site.promote(digest).expect(0)
    tags = site.promote(digest, "--tag={commit}").recipe["tags"]
    assert tags == [f"{site.name}:{site.commit[:7]}"]


def test_history_names_no_commit_for_an_image_that_is_of_none(site):
    shutil.rmtree(site.project.folder / ".git")
    digest = site.upload()
    site.recipe(env={"LATER": "1"})
    Repo(site.project.folder).commit()
    site.promote(digest, "--tag={commit}").expect(0)
    assert site.project.run("history", "app", "--json").json["releases"][0]["commit"] is None


def test_a_recipe_can_catch_up_with_an_option(site):
    digest = site.upload("env.MODE=fast")
    site.promote(digest).expect(2, "--tag")
    site.recipe(env={"MODE": "fast"})
    site.promote(digest).expect(0)
    site.recipe(env={"MODE": "faster"})
    site.promote(digest, "--to", f"{site.name}-production").expect(0)


def test_the_provenance_answers_for_an_upload_whose_record_is_lost(site):
    site.promote(site.upload("env.MODE=fast", kind="end")).expect(2, "--set env.MODE=fast")


def test_a_rollback_does_not_cross_to_another_line_unasked(site):
    first, experiment = site.upload(), site.upload("env.MODE=fast")
    site.promote(first).expect(0)
    site.promote(experiment, "--tag=dev").expect(0)
    site.recipe(env={"LATER": "1"})
    site.promote(site.upload()).expect(0)
    site.project.run("rollback", "app", "--to=dev").expect(2, "--tag")
    assert site.project.run("rollback", "app", "--json").expect(0).recipe["digest"] == first


def test_set_cannot_take_a_check_from_the_recipes_own_tags(site):
    digest = site.upload("checks=[]")
    site.promote(digest, "--set=checks=[]").expect(5, "runs")
    site.promote(digest, "--set=checks=[]", "--tag=dev").expect(0)


def test_no_secret_is_recorded_or_suggested(site):
    settings = ["env.HF_TOKEN=s3cret", "b.url=https://me:s3cret@example.org/b.tgz?x=s3cret"]
    typed = TypedOptions([*settings, "a.build=curl -H s3cret"], ["a=/home/s3cret"])
    assert typed.for_the_record() == (
        "--set env.HF_TOKEN=...",
        "--set b.url=https://example.org/b.tgz?...",
        "--set a.build",
        "--source a",
    )
    with chdir(site.project.folder):
        project = loading.open_project(print, Path("recipes"))
        host = wiring.services(print).host
        elsewhere = project.load(shutil.copy("recipes/app.yaml", "other.yaml"))
        loaded = loading.Loaded(project, [elsewhere], {})
        assert TypedOptions(settings[:1]).for_shell(loaded, host)["other"] == (
            "other.yaml",
            "--set",
            "env.HF_TOKEN=...",
        )


def test_a_tag_needs_something_to_be_published(project):
    project.recipe()
    project.build("--tag=dev").expect(2, "--push")
