"""Users' text files are read in any Unicode encoding, and saved again as they were.

This rests on `json.detect_encoding`, which the standard library does not document.
"""

from pathlib import Path

import pytest

from imagebuild.errors import RecipeError
from imagebuild.recipe.loading.project import Project
from imagebuild.recipe.loading.text import TextFile
from imagebuild.update.edit import Edit
from imagebuild.update.workspace import Workspace

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
MARKS = pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["no mark", "mark"])
RECIPE = "# Café\nbase: {image: example.invalid/base:1}\n"


@MARKS
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_an_edit_keeps_the_encoding_the_mark_and_the_newlines(project, encoding, mark, newline):
    def saved(text):
        return (mark + text.replace("\n", newline)).encode(encoding)

    path = project.write("recipes/app.yaml", saved(RECIPE))
    edit = Edit(("base", "image"), "example.invalid/base:2")
    edited = Workspace(Project(path.parent), path).edited([edit])
    assert edited.changes == {path: saved(RECIPE.replace("base:1", "base:2"))}


@MARKS
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["", "a", "ab", "é: 1\n"])
def test_a_very_short_file_is_read(encoding, mark, text):
    content = (mark + text).encode(encoding)
    file = TextFile.decode(Path("app.yaml"), content)
    assert file.text == text
    assert file.encode() == content


@pytest.mark.parametrize(
    ("content", "message"),
    [(RECIPE.encode("latin-1"), "not UTF-8"), (RECIPE.encode("utf-16-be")[:-1], "not UTF-16-BE")],
)
def test_a_file_that_does_not_decode_is_refused(content, message):
    with pytest.raises(RecipeError, match=message):
        TextFile.decode(Path("app.yaml"), content)


@pytest.mark.parametrize("encoding", [*ENCODINGS, "utf-8-sig", "utf-16", "utf-32"])
def test_a_recipes_own_dockerfile_is_read_in_any_encoding(project, encoding):
    text = "ARG STACK\nFROM ${STACK}\nLABEL name=Café\n"
    project.write("recipes/image/Dockerfile", text.replace("\n", "\r\n").encode(encoding))
    path = project.recipe(dockerfile="image/Dockerfile")
    [stack] = Project(path.parent).load("app").stacks
    assert stack.dockerfile.text == text
