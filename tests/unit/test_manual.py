"""The manual's links lead somewhere, and what it quotes is in the product."""

import re

import pytest

from tests.support.project import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    """Return a page's text without its code blocks."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    return not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    relative = [link for link in links if "://" not in link]
    assert [link for link in relative if not resolves(page, link)] == []


def test_the_readme_links_to_each_page():
    readme = (ROOT / "README.md").read_text()
    pages = [page.relative_to(ROOT) for page in (ROOT / "docs").glob("*.md")]
    assert [page for page in pages if f"]({page})" not in readme] == []


def test_each_message_under_troubleshooting_is_in_the_source():
    page = (ROOT / "docs/troubleshooting.md").read_text()
    fragments = re.findall(r"^\| `([^`]+)` \|", page, flags=re.MULTILINE)
    files = [path for path in (ROOT / "imagebuild").rglob("*") if path.suffix in (".py", ".sh")]
    source = "\n".join(path.read_text() for path in files)
    assert fragments
    assert [fragment for fragment in fragments if fragment not in source] == []


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/internals.md"])
def test_each_python_file_named_for_contributors_exists(name):
    named = re.findall(r"`([\w/]+\.py)`", prose(ROOT / name))
    assert named
    missing = [
        path
        for path in named
        if not (ROOT / path).exists() and not (ROOT / "imagebuild" / path).exists()
    ]
    assert missing == []


def test_the_first_recipe_is_valid(project):
    section = (ROOT / "docs/recipes.md").read_text().partition("## A first recipe")[2]
    project.write("recipes/hello.yaml", re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    project.run("lint", "hello").expect(0)
