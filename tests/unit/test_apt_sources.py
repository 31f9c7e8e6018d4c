"""Reading and locking a recipe's apt sources."""

import pytest

from tests.support.sources import sha256

BASE = f"example.invalid/base@sha256:{'a' * 64}"
KEY = b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nmDME\n-----END PGP PUBLIC KEY BLOCK-----\n"


def write(project, name="app", **keys):
    source = {"url": "https://example.invalid/apt", "key": "vendor.asc", **keys}
    project.recipe(BASE, name, apt=["hello"], apt_sources={"vendor": source})


def test_a_key_from_a_url_is_locked_and_moves_only_when_asked(project, web):
    write(project, key=web.add("key", KEY))
    project.run("plan", "app", "--locked").expect(3, f"no pin for {web.url}/key")
    project.run("lock", "app").expect(0)
    web.add("key", KEY * 2)
    project.run("lock", "app").expect(0)
    project.run("render", "app").expect(0)
    assert sha256(KEY) in project.read("dockerfiles/app/apt-sources/apt-sources.txt")
    project.run("lock", "app", "--check").expect(1, "--update vendor.key")
    project.run("lock", "app", "--update", "vendor").expect(0)
    assert sha256(KEY * 2) in project.read("dockerfiles/app/apt-sources/apt-sources.txt")
    web.add("key", b"<html>Sign in</html>")
    project.run("lock", "app", "--update").expect(3, "is not an OpenPGP public key")


def test_a_key_file_is_the_same_however_it_was_saved(project):
    project.write("recipes/vendor.asc", KEY)
    project.write("recipes/windows.asc", b"\xef\xbb\xbf" + KEY.replace(b"\n", b"\r\n"))
    write(project)
    write(project, "other", key="windows.asc", suite="noble")
    [diff] = project.run("diff", "app", "other", "--json").expect(0).json["diffs"]
    assert [each["field"] for each in diff["changes"]] == ["apt_sources.vendor.suite"]
    assert diff["rebuilds"][0] == {"name": "image.apt", "reason": "apt sources changed"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"key": None}, "apt_sources.vendor.key is missing"),
        ({"key": "gone.asc"}, "cannot read recipes/gone.asc"),
        ({"key": "app.yaml"}, "is not an OpenPGP public key"),
        ({"key": "https://example.invalid/a key"}, "is not an HTTP or HTTPS URL"),
        ({"url": "https://user:hidden@example.invalid"}, "has a credential"),
        ({"url": "[trusted=yes] https://example.invalid"}, "is not an HTTP"),
        ({"suite": "./", "components": ["main"]}, "is a flat repository"),
        ({"suit": "noble"}, "Did you mean 'suite'?"),
    ],
)
def test_a_source_that_is_unsigned_or_unclear_is_refused(project, keys, said):
    project.write("recipes/vendor.asc", KEY)
    write(project, **keys)
    project.run("lint").expect(2, said, "app.yaml:")
