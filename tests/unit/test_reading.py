"""Recipes as people type them and save them."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.errors import RecipeError
from imagebuild.recipe.document import Origin
from imagebuild.recipe.loading import documents

SHA = "ab" * 32
CLEAN = f"""\
description: Café
base:
  image: example.org/base:1
gpu_targets: [gfx942, gfx950]
components:
  ucx:
    version: 1.18.0
    sha256: {SHA}
  rccl:
    version: 7.1.0
"""


def rendered(project, content, name="app.yaml", typed="app"):
    project.write(f"recipes/{name}", content)
    project.run("render", typed).expect(0)
    (project.folder / "recipes" / name).unlink()
    return project.files()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        f"%YAML 1.2\n---\n{CLEAN}...\n---\n",
        CLEAN.rstrip(),
        CLEAN.replace("1.18.0", "v1.18.0").replace("7.1.0", "'rocm-7.1.0'"),
        CLEAN.replace("[gfx942, gfx950]", "gfx942;gfx950"),
        CLEAN.replace("[gfx942, gfx950]", "GFX950, gfx942"),
        CLEAN.replace(SHA, SHA.upper()),
        CLEAN.replace(SHA, f"sha256:{SHA}"),
        CLEAN.replace("rccl:\n    version:", "rccl:"),
        "x-ucx: &ucx {version: 1.0}\n" + CLEAN.replace("  ucx:\n", "  ucx:\n    <<: *ucx\n"),
        json.dumps(yaml.safe_load(CLEAN)),
    ],
)
def test_a_variant_renders_as_the_clean_file_does(project, content):
    assert rendered(project, CLEAN) == rendered(project, content)


@pytest.mark.parametrize("typed", ["app", "app.yml", "recipes/app.yml", "./recipes/app"])
def test_a_recipe_is_found_by_its_name_or_its_path(project, typed):
    assert rendered(project, CLEAN) == rendered(project, CLEAN, "app.yml", typed)


@pytest.mark.parametrize("text", ["1.20", "25.10", "0123456", "ON", "no", "1e3", "12:30", "0x1F"])
def test_a_scalar_stays_as_typed(text):
    assert documents.parse(f"key: {text}", Origin()).plain() == {"key": text}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            CLEAN.replace("version: 1.18", "verison: 1.18"),
            ["app.yaml:7", "Did you mean 'version'?"],
        ),
        (CLEAN.replace("  ucx:", "  uxc:"), ["app.yaml:6", "Did you mean 'ucx'?"]),
        (CLEAN + "  ucx: 1.15.0\n", ["app.yaml:11", "given twice, here and on line 6"]),
        (CLEAN.replace("  image", "\timage"), ["app.yaml:3", "replace the tab"]),
        (CLEAN + "<<<<<<< HEAD\na: 1\n=======\n>>>>>>> x\n", ["app.yaml:11", "merge markers"]),
        (CLEAN.replace("description: ", "description:\u00a0"), ["app.yaml:1", "no-break"]),
        ("extends: app\n", ["app.yaml:1", "cycle: app -> app"]),
        ("extends: v25.11-anic\n", ["app.yaml:1", "Did you mean 'v25.11-ainic'?"]),
        ("schema: 2\nnew_key: 1\n", ["app.yaml:1", "Upgrade imagebuild."]),
        (CLEAN.encode("latin-1"), ["app.yaml:1", "Save it as UTF-8."]),
        (CLEAN + "---\nbase: 1\n", ["app.yaml:12", "a second document"]),
        (CLEAN.replace("Café", "one: two"), ["app.yaml:1", "Put the value in quotes."]),
        (CLEAN + "publish:\n  tags: [{recipe}]\n", ["app.yaml:12", "Put it in quotes."]),
        (CLEAN + "publish: {tags: ['{recipy}']}\n", ["app.yaml:11", "Did you mean 'recipe'?"]),
        (CLEAN.replace(SHA, "abc"), ["app.yaml:8", "64 hexadecimal digits"]),
        (CLEAN + "    patches: [gone.patch]\n", ["app.yaml:11", "cannot read recipes/gone.patch"]),
        (CLEAN + "    options: {mscclp: on}\n", ["app.yaml:11", "Did you mean 'mscclpp'?"]),
        (CLEAN + "apt: ['a; rm -rf /']\n", ["app.yaml:11", "is not an apt package"]),
        ("", ["app.yaml", "the file is empty"]),
        ("- a\n", ["app.yaml:1", "must be a mapping"]),
        (CLEAN + "\0", ["app.yaml:11", "control character"]),
    ],
)
def test_a_mistake_gets_its_line_its_cause_and_a_remedy(project, content, said):
    project.write("recipes/app.yaml", content)
    project.run("lint", "app").expect(2, *said)


def test_all_mistakes_are_reported_at_once(project):
    project.write(
        "recipes/app.yaml", CLEAN.replace("version", "verison").replace("gpu_targets", "gpu_target")
    )
    problems = project.run("lint", "--json").expect(2).json["error"]["problems"]
    assert [each["where"].rpartition(":")[2] for each in problems] == ["4", "7", "10"]


def test_a_misspelt_recipe_gets_a_suggestion(project):
    project.run("render", "v25.11-anic").expect(2, "Did you mean 'v25.11-ainic'?")


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)
)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        pytest.param("#" * (2 << 20), "1 MiB", id="size"),
        pytest.param("a: " + "[" * 500_000, "32", id="nesting"),
        pytest.param(BOMB, "100,000", id="aliases"),
        pytest.param(
            CLEAN + "matrix:\n" + "".join(f"  env.A{n}: [a, b]\n" for n in range(99)),
            "256",
            id="matrix",
        ),
    ],
)
def test_input_past_a_limit_is_refused(project, content, limit):
    project.write("recipes/app.yaml", content)
    project.run("lint").expect(2, "limit", limit)


TREES = st.recursive(
    st.none() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text("abc: #", min_size=1), inner, max_size=3)
    ),
)


@given(TREES, st.sampled_from([True, False, None]))
def test_what_yaml_writes_is_read_back(tree, flow):
    assert documents.parse(yaml.safe_dump(tree, default_flow_style=flow), Origin()).plain() == tree


@given(st.text("ab:-[]{},&*!|>'\"#?<\n \t"))
def test_any_text_is_read_or_refused(text):
    try:
        documents.parse(text, Origin())
    except RecipeError as error:
        problems = error.problems
    else:
        problems = ()
    assert all(problem.remedy for problem in problems)
