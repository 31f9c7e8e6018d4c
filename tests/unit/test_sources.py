"""The store and the lock, against real servers and repositories. None of it needs an engine."""

import io
import os
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.errors import SourceError
from imagebuild.fetching.fetcher import Fetcher
from imagebuild.pin_types import PinKey
from imagebuild.pins import locks
from imagebuild.recipe.loading.files import Disk, Edited
from imagebuild.recipe.loading.project import Project
from imagebuild.sources import archives
from imagebuild.sources.kinds.url import Download
from tests.support.project import component
from tests.support.servers import FileServer
from tests.support.sources import Repo, archive, patch, sha256

BASE = "imagebuild.local/any:1"
GOOD = archive({"file": "one\n", "large": os.urandom(20000).hex()})


def fetch(project, *more, **env):
    return project.run("fetch", "app", "--no-base", *more, **env)


def stored(project):
    return {path.name for path in project.home.glob("sources/*/*")}


def tree(project, offline=False):
    """The files that component `a` would be built from."""
    [stack] = Project(project.folder / "recipes").load("app").stacks
    store, made = Fetcher(project.home, [project.folder], print, offline), stack.components["a"]
    lock = locks.parse(Disk(), project.folder / "recipes/app.lock")
    pin = made.source.stated_pin or lock.get(made.source.request) or store.pin(made.source)
    store.fetch(made, pin)
    with store.unpacked(made, pin) as root:
        return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


class TestDownloads:
    @pytest.mark.parametrize("fault", [{"status": 503}, {"status": 429}, {"cut": True}])
    def test_a_passing_fault_is_tried_again(self, project, web, fault):
        project.recipe(BASE, components={"a": component(url=web.add("a.tgz", GOOD))})
        web.fail("a.tgz", times=2, **fault)
        fetch(project).expect(0, "trying again")
        assert (web.count(), stored(project)) == (3, {sha256(GOOD)})
        assert sha256(GOOD) in project.read("recipes/app.lock")

    @pytest.mark.parametrize(
        ("fault", "said", "requests"),
        [
            ({"status": 404}, "HTTP 404", 1),
            ({"cut": True}, "IncompleteRead", 5),
            ({"status": 200, "body": b"<!DOCTYPE html><title>Sign in</title>"}, "is a web page", 1),
            ({"status": 200, "body": GOOD[:-9]}, "not a whole archive", 1),
            ({"status": 200, "body": b""}, "not a whole archive", 1),
        ],
    )
    def test_what_is_not_the_archive_enters_neither_the_store_nor_the_lock(
        self, project, web, fault, said, requests
    ):
        project.recipe(BASE, components={"a": component(url=web.add("a.tgz", GOOD))})
        web.fail("a.tgz", times=99, **fault)
        fetch(project).expect(3, said)
        assert (web.count(), stored(project)) == (requests, set())
        assert "recipes/app.lock" not in project.files()

    def test_a_wrong_checksum_names_both(self, project, web):
        project.recipe(
            BASE, components={"a": component(url=web.add("a.tgz", GOOD), sha256="f" * 64)}
        )
        fetch(project).expect(3, sha256(GOOD), "f" * 64, "app.yaml:4")
        assert not stored(project)

    def test_mirrors_are_tried_in_order_until_one_has_the_right_bytes(self, project, web):
        mirrors = [
            web.add("other.tgz", archive({})),
            web.add("good.tgz", GOOD),
            f"{web.url}/unused",
        ]
        source = {"url": f"{web.url}/gone.tgz", "mirrors": mirrors, "sha256": sha256(GOOD)}
        project.recipe(BASE, components={"a": component(**source)})
        fetch(project).expect(0)
        assert [line for _, line in web.requests] == [
            "GET /gone.tgz",
            "GET /other.tgz",
            "GET /good.tgz",
        ]

    def test_a_proxy_is_used(self, project, web, tmp_path):
        web.add("a.tgz", GOOD)
        with FileServer(tmp_path / "empty") as upstream:
            project.recipe(BASE, components={"a": component(url=f"{upstream.url}/a.tgz")})
            fetch(project, http_proxy=web.url, no_proxy="", NO_PROXY="").expect(0)
            assert (web.count(), upstream.count()) == (1, 0)

    def test_a_damaged_store_is_filled_again_but_not_when_offline(self, project, web):
        project.recipe(BASE, components={"a": component(url=web.add("a.tgz", GOOD))})
        fetch(project).expect(0)
        assert (tree(project, offline=True)["file"], web.count()) == (b"one\n", 1)
        (project.home / "sources/sha256" / sha256(GOOD)).write_bytes(b"rot")
        with pytest.raises(SourceError, match="--offline"):
            tree(project, offline=True)
        assert tree(project)["file"] == b"one\n"

    def test_a_token_in_a_url_is_neither_shown_nor_locked(self, project, web):
        url = web.add("a.tgz", GOOD).replace("//", "//me:s3cret@") + "?token=s3cret"
        project.recipe(BASE, components={"a": component(url=url)})
        assert Download(url).request != Download(f"{url}2").request
        web.fail("a.tgz", 503)
        result = fetch(project, "--json").expect(0)
        assert "s3cret" not in result.out + result.err + project.read("recipes/app.lock")


class TestUnpacking:
    @pytest.mark.parametrize(
        "files",
        [
            {"../../escaped": "x"},
            {"link": ("symlink", "../.."), "link/escaped": "x"},
            {"link": ("hardlink", "../victim")},
            {"link": ("symlink", "../.."), "other": ("hardlink", "src/link/victim")},
        ],
    )
    def test_an_archive_that_escapes_is_refused(self, tmp_path, files):
        (tmp_path / "a.tgz").write_bytes(archive(files))
        (tmp_path / "victim").write_text("mine")
        with pytest.raises(SourceError, match="outside its directory"):
            archives.unpack(tmp_path / "a.tgz", tmp_path / "out", "it")
        assert {path.name for path in tmp_path.iterdir()} == {"a.tgz", "victim", "out"}

    def test_an_absolute_name_is_refused(self, tmp_path):
        (tmp_path / "a.tgz").write_bytes(archive({"escaped": "x"}, top=f"{tmp_path}/"))
        with pytest.raises(SourceError, match="outside its directory"):
            archives.unpack(tmp_path / "a.tgz", tmp_path / "out", "it")

    def test_a_zip_is_unpacked_and_its_top_directory_stripped(self, project):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as zipped:
            zipped.writestr("top/file", "zipped")
        project.write("a.zip", buffer.getvalue())
        project.recipe(BASE, components={"a": component(file="a.zip")})
        assert tree(project) == {"file": b"zipped"}

    def test_patches_apply_in_order_or_name_the_one_that_does_not(self, project):
        project.write("a.tgz", GOOD)
        project.write("recipes/1.patch", patch("file", "one", "two"))
        project.write("recipes/2.patch", patch("file", "two", "three"))
        project.recipe(
            BASE, components={"a": component(file="a.tgz", patches=["1.patch", "2.patch"])}
        )
        assert tree(project)["file"] == b"three\n"
        project.recipe(
            BASE, components={"a": component(file="a.tgz", patches=["2.patch", "1.patch"])}
        )
        with pytest.raises(SourceError, match=r"2\.patch does not apply"):
            tree(project)


class TestGit:
    def test_a_part_of_a_monorepo_is_fetched_sparse_and_shallow(self, project, tmp_path):
        repo = Repo(tmp_path / "mono")
        repo.git("config", "uploadpack.allowFilter", "true")
        repo.commit(
            {"projects/ours/file": "old", "projects/other/large": os.urandom(200_000).hex()}
        )
        commit = repo.commit({"projects/ours/file": "new"})
        project.recipe(
            BASE,
            components={"a": component(git=str(repo), commit=commit[:8], subdir="projects/ours")},
        )
        files = tree(project)
        assert [name for name in files if not name.startswith(".git/")] == ["projects/ours/file"]
        assert files[".git/shallow"].decode().strip() == commit
        assert sum(map(len, files.values())) < 50_000

    def test_the_users_credentials_work_and_stay_out_of_the_source(self, project, web, tmp_path):
        repo = Repo(tmp_path / "repo")
        repo.commit({"file": "one\n"}, "v1")
        repo.git("clone", "--bare", ".", web.folder / "a.git")
        repo.git("-C", web.folder / "a.git", "update-server-info")
        web.password = "me:s3cret"
        project.recipe(BASE, components={"a": component(git=f"{web.url}/a.git", tag="v1")})
        fetch(project).expect(3, "Username")

        helper = "!f() { echo username=me; echo password=s3cret; }; f"
        Path(project.env["GIT_CONFIG_GLOBAL"]).write_text(
            f'[credential]\nhelper = "{helper}"\n[core]\nautocrlf = true\n'
        )
        fetch(project).expect(0)
        assert tree(project)["file"] == b"one\n"

        project.recipe(
            BASE, components={"a": component(git=f"http://me:s3cret@{web.address}/a.git", tag="v1")}
        )
        next(project.home.glob("sources/git/*")).unlink()
        assert b"s3cret" not in b"".join(tree(project).values())

    @pytest.mark.parametrize(
        ("ref", "said"),
        [
            ({"tag": "v1.1"}, "Did you mean 'v1.0'?"),
            ({"tag": "main"}, "It is a branch"),
            ({"commit": "1" * 40}, "has no commit"),
        ],
    )
    def test_a_ref_that_is_not_there_is_explained(self, project, tmp_path, ref, said):
        Repo(tmp_path / "repo").commit(tag="v1.0")
        project.recipe(BASE, components={"a": component(git="../../repo", **ref)})
        fetch(project).expect(3, said)


class TestTheLock:
    @pytest.fixture
    def repo(self, project, tmp_path):
        repo = Repo(tmp_path / "repo")
        repo.commit({"file": "one"}, "v1")
        sources = {"a": {"tag": "v1"}, "b": {"branch": "main"}}
        project.recipe(
            BASE,
            components={name: component(git=str(repo), **ref) for name, ref in sources.items()},
        )
        return repo

    def test_a_pin_moves_only_through_update(self, project, repo):
        old = repo.git("rev-parse", "HEAD")
        project.run("lock", "app", "--check").expect(1, "no pin for")
        project.run("lock", "app").expect(0)
        project.run("lock", "app", "--check").expect(0)
        new = repo.commit({"file": "two"}, "v1")
        project.run("lock", "app").expect(0)
        assert (project.read("recipes/app.lock").count(old), tree(project)["file"]) == (2, b"one")
        project.run("lock", "app", "--check").expect(1, "tag v1 has moved", "branch main has moved")

        project.run("render", "app")
        project.run("lock", "app", "--update", "b").expect(0)
        assert f"branch main: {new}" in project.read("recipes/app.lock")
        assert f"tag v1: {old}" in project.read("recipes/app.lock")
        project.run("render", "app", "--check").expect(0)
        project.run("lock", "--update", "app").expect(0)
        assert old not in project.read("recipes/app.lock")

    def test_a_changed_archive_and_a_stale_pin_fail_the_check(self, project, repo, web):
        project.run("lock", "app").expect(0)
        project.recipe(BASE, components={"a": component(url=web.add("a.tgz", GOOD))})
        project.run("lock", "app", "--check").expect(1, "stale pin")
        project.run("lock", "app").expect(0)
        assert "commits" not in project.read("recipes/app.lock")
        web.add("a.tgz", archive({}))
        project.run("lock", "app", "--check").expect(1, "a.tgz has moved")

    def test_a_child_inherits_the_pins_that_match(self, project, repo):
        old = repo.git("rev-parse", "HEAD")
        project.run("lock", "app").expect(0)
        new = repo.commit(tag="v2")
        project.recipe(name="child", extends="app", components={"a": {"tag": "v2"}})
        assert project.run("fetch", "child", "--no-base", "--json").recipe["fetched"] == {
            "a": new,
            "b": old,
        }
        assert old not in project.read("recipes/child.lock")

    @pytest.mark.parametrize(("option", "code"), [("--locked", 3), ("--set=a.version=1", 0)])
    def test_is_not_written_with(self, project, repo, option, code):
        fetch(project, option).expect(code)
        assert "recipes/app.lock" not in project.files()

    @pytest.mark.parametrize(
        "text", ["schema: 2", "commits: {}", "schema: 1\ncommits: {a: b}", "<<<<<<< HEAD"]
    )
    def test_one_that_cannot_be_read_is_left_alone(self, project, repo, text):
        project.write("recipes/app.lock", text)
        fetch(project).expect(3, "app.lock")
        assert project.read("recipes/app.lock") == text

    @given(st.sets(st.text(st.characters(codec="utf-8"), min_size=1) | st.just("a" * 2000)))
    def test_any_subject_is_read_back(self, subjects):
        lock = {PinKey("commits", subject): "a" * 40 for subject in subjects}
        assert locks.parse(Edited(Disk(), {Path("lock"): locks.render(lock)}), Path("lock")) == lock
