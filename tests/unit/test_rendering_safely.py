"""Writing into a project destroys none of the user's files, and publishes no private one."""

import shutil

import pytest

from tests.support.project import component
from tests.support.sources import Repo, archive, patch

BASE = "imagebuild.local/base:1"
MINE = (
    "scripts/setup.sh",
    "scripts/_mine.sh",
    "components/a/notes.md",
    "components/a/patches/mine.patch",
    "components/mine/build.sh",
    "pip/requirements.txt",
    "apt-sources/mine.list",
    "private/bundle.tgz",
)
# The instructions that name files, as the versions wrote them that kept no list.
UNLISTED = """
    # Written by `imagebuild render`: change the recipe, not this file.
    FROM image.base AS a.source
    COPY scripts/_apt-install.sh scripts/_fetch.sh /imagebuild/a/
    COPY components/a/patches /imagebuild/a/patches
    COPY ["components/a/source", "/imagebuild/a/source"]
    COPY ["components/b/source", "/imagebuild/b/archive"]
    COPY ["private/bundle.tgz", "/imagebuild/c/archive"]
    COPY scripts/_compile.sh scripts/_gone.sh \\
        components/a/build.sh /imagebuild/a/
    COPY scripts/_finish.sh manifest.json /imagebuild/
    COPY scripts/setup.sh /usr/local/bin/
"""


def rendered(project):
    prefix = "dockerfiles/app/"
    files = project.files().items()
    return {name.removeprefix(prefix): text for name, text in files if name.startswith(prefix)}


def put(project, names, text="mine"):
    for name in names:
        project.write(f"dockerfiles/app/{name}", text)


def added(project):
    """All that `git add` takes from the rendered folders."""
    repo = Repo(project.folder)
    repo.git("add", "dockerfiles")
    names = repo.git("ls-files", "-z", "dockerfiles").strip("\0").split("\0")
    return b"".join((project.folder / name).read_bytes() for name in names)


class TestOnlyOursIsReplaced:
    @pytest.mark.parametrize("first", ["the user", "imagebuild"])
    def test_the_users_files_outlive_a_component_and_the_recipe(self, project, first):
        project.write("recipes/fix.patch", patch("file", "one", "two"))
        project.recipe(components={"a": component(file="bundle.tgz", patches=["fix.patch"])})
        if first == "imagebuild":
            project.run("render", "app").expect(0)
        put(project, MINE)
        project.run("render", "app").expect(0)
        project.run("render", "app", "--check").expect(0)
        assert b"mine.patch" not in rendered(project)["Dockerfile"]

        project.recipe().rename(project.folder / "recipes/other.yaml")
        project.run("render", "--all").expect(0)
        left = rendered(project)
        assert left.pop("private/.gitignore").startswith(b"*\n")
        assert left == dict.fromkeys(MINE, b"mine")

    @pytest.mark.parametrize(
        "name", ["manifest.json", "scripts", "components/a/build.sh/x", "private/.gitignore"]
    )
    def test_a_file_in_the_way_stops_every_recipe(self, project, name):
        project.recipe(name="another")
        project.recipe(components={"a": component(file="bundle.tgz")})
        put(project, [name])
        before = project.files()
        project.run("render", "--all").expect(2, name, "did not write")
        assert project.files() == before

    def test_nothing_is_written_or_deleted_through_a_link_or_a_list(self, project):
        project.recipe()
        project.run("render", "app").expect(0)
        kept = project.write("tools/_finish.sh", "mine")
        scripts = project.folder / "dockerfiles/app/scripts"
        shutil.rmtree(scripts)
        with scripts.with_name(".rendered").open("a") as listing:
            listing.write('<<<<<<< HEAD\n"../../tools/_finish.sh"\n')
        scripts.symlink_to(kept.parent)
        project.run("render", "app").expect(2, "did not write")
        scripts.unlink()
        project.run("render", "app").expect(0)
        assert kept.read_text() == "mine"

    def test_a_source_loses_its_old_files_and_gains_no_stranger(self, project):
        old = project.write("recipes/src/old.c", "old")
        project.write("recipes/src/main.c", "main")
        project.recipe(components={"a": component(path="src")})
        project.run("render", "app").expect(0)
        old.unlink()
        project.run("render", "app").expect(0)
        assert "components/a/source/old.c" not in rendered(project)
        put(project, ["components/a/source/mine.c"])
        project.run("render", "app").expect(2, "mine.c", "a part of the source")

    def test_a_folder_with_no_list_is_taken_over_by_its_dockerfile(self, project):
        project.write(".gitignore", ".env\n*.tgz\n")
        project.write("recipes/src/main.c", "main")
        project.write("recipes/src/.env", "s3cret")
        project.write("recipes/b.tgz", "s3cret")
        project.recipe(components={"a": component(path="src"), "b": component(path="b.tgz")})
        project.run("render", "app").expect(0)
        fresh = rendered(project)
        shutil.rmtree(project.folder / "dockerfiles")

        project.write("dockerfiles/app/Dockerfile", UNLISTED)
        ours = ["scripts/_fetch.sh", "scripts/_gone.sh", "manifest.json", "private/.gitignore"]
        ours += ["components/b/source", "components/a/patches/001-old.patch"]
        ours += ["components/a/build.sh", "components/a/source/main.c", "components/a/source/.env"]
        put(project, ours, "old")
        put(project, MINE)
        project.run("render", "app").expect(0)
        assert rendered(project) == fresh | dict.fromkeys(MINE, b"mine")

    def test_lock_and_bump_render_only_where_the_project_does(self, project, tmp_path):
        repo = Repo(tmp_path / "a")
        for tag in ("v1", "v2", "v3"):
            repo.commit(tag=tag)
        project.recipe(BASE, components={"a": component(git=str(repo), tag="v1")})
        project.run("bump", "app", "a", "v2").expect(0)
        assert not (project.folder / "dockerfiles").exists()

        put(project, ["Dockerfile"])
        project.run("bump", "app", "a", "v3").expect(0)
        project.run("lock", "app").expect(0)
        assert rendered(project) == {"Dockerfile": b"mine"}

    def test_init_replaces_no_schema_but_its_own(self, project):
        project.run("init", "one", "--base", BASE).expect(0)
        project.run("init", "two", "--base", BASE).expect(0)
        project.write("recipes/recipe.schema.json", "{}")
        project.run("init", "three", "--base", BASE).expect(2, "did not write")
        assert project.read("recipes/recipe.schema.json") == "{}"


class TestPrivateFiles:
    @pytest.mark.parametrize("has_repository", [True, False])
    @pytest.mark.parametrize(
        "keys",
        [
            {"path": "../vendor/bundle.tar"},
            {"path": "../vendor"},
            {"path": "link.tar"},
            {"path": "../../outside/bundle.tar"},
            {"path": "../nested"},
            {"path": "mixed"},
            {"path": "encrypted"},
            {"path": "src", "patches": ["../vendor/fix.patch"]},
            {"files": ["../vendor/licence.key"], "build": 'cp "$FILES/licence.key" "$PREFIX"'},
        ],
        ids=str,
    )
    def test_git_add_takes_none(self, project, keys, has_repository):
        bundle = archive({"file": "s3cret"}, mode="w")
        project.write(".gitignore", "vendor/\n.env\n")
        project.write(".gitattributes", "/recipes/encrypted/* filter=git-crypt\n")
        for name in ("vendor/bundle.tar", "../outside/bundle.tar"):
            project.write(name, bundle)
        for name in ("vendor/licence.key", "recipes/mixed/deep/.env", "recipes/encrypted/file"):
            project.write(name, "s3cret")
        for name in ("recipes/src/file", "recipes/mixed/file"):
            project.write(name, "one\n")
        project.write("vendor/fix.patch", patch("file", "one", "s3cret"))
        (project.folder / "recipes/link.tar").symlink_to("../vendor/bundle.tar")
        Repo(project.folder / "nested").commit({"file": "s3cret"})
        if has_repository:
            Repo(project.folder)
        project.recipe(components={"a": component() | keys})
        project.run("render", "app").expect(0)
        assert b"s3cret" in b"".join(rendered(project).values())
        assert b"s3cret" not in added(project)

    def test_a_clone_is_up_to_date_without_them(self, project):
        project.write(".gitignore", "*.o\n*.tar\n")
        project.write("recipes/src/main.c", "public")
        built = project.write("recipes/src/main.o", "s3cret")
        project.write("recipes/b.tar", archive({"file": "s3cret"}))
        project.recipe(components={"a": component(path="src"), "b": component(path="b.tar")})
        project.run("render", "app").expect(0)
        assert b"public" in added(project)

        built.unlink()
        project.run("render", "app").expect(0)
        assert "private/a.source/main.o" not in rendered(project)
        Repo(project.folder).git("clean", "-dfX", "dockerfiles")
        project.run("render", "app", "--check").expect(0)
        project.run("render", "app").expect(0)
        assert "private/b.source" in rendered(project)

    def test_a_token_in_the_query_of_a_git_url_is_not_rendered(self, project):
        url = "https://example.org/a.git?token=s3cret"
        project.recipe(components={"a": component(git=url, tag="v1")})
        project.run("render", "app").expect(0)
        assert b"s3cret" not in added(project)
