"""The manual's links lead somewhere, and what it quotes is in the product."""

import re

import pytest

from imagebuild.recipe.spec import RecipeSpec
from tests.support.project import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "benchmarks/README.md"])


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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
    messages = re.findall(r"^\| (`.+?`) \|", page, flags=re.MULTILINE)
    fragments = re.findall(r"`([^`]+)`", " ".join(messages))
    files = [path for path in (ROOT / "imagebuild").rglob("*") if path.suffix in (".py", ".sh")]
    source = "\n".join(path.read_text() for path in files)
    assert fragments
    assert [fragment for fragment in fragments if fragment not in source] == []


def test_each_python_file_named_for_contributors_exists():
    named = re.findall(r"`([\w/]+\.py)`", prose(ROOT / "CONTRIBUTING.md"))
    assert named
    missing = [
        path
        for path in named
        if not (ROOT / path).exists() and not (ROOT / "imagebuild" / path).exists()
    ]
    assert missing == []


def test_the_example_of_the_format_is_a_valid_recipe(project):
    page = (ROOT / "docs/recipes.md").read_text()
    project.write("recipes/mine.yaml", re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    project.run("lint", "mine").expect(0)


def test_the_manual_names_each_key_of_a_recipe():
    manual = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, flags=re.DOTALL))
    schema = RecipeSpec.model_json_schema()
    keys = {key for model in (schema, *schema["$defs"].values()) for key in model["properties"]}
    assert keys - set(re.findall(r"\w+", code)) == set()
