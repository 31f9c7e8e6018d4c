import re
from pathlib import Path

import pytest

from tests.support import docker
from tests.support.edited_sources import assert_caches_change_nothing
from tests.support.project import component
from tests.support.sources import patch

COMPILE = "for c in *.c; do gcc -MD -c $c -o $PREFIX/$c.o; done"


@pytest.fixture
def name(bases):
    """Of the component. A compiler cache is found by it, so no other test may have it."""
    return f"c{bases.mark}"


@pytest.mark.parametrize(
    "builder",
    ["default", *(pytest.param(each, marks=pytest.mark.slow) for each in ("classic", "buildx"))],
    indirect=True,
)
def test_it_travels_to_other_runners_and_recipes_and_changes_no_key(
    project, bases, name, cache, builder
):
    project.env |= builder | {"IMAGEBUILD_NETWORK": "bridge"}  # which gives new host names
    for each in "abc":
        project.write(f"recipes/src/{each}.c", f"int {each} = 1;\n")
    project.write("recipes/b.patch", patch("b.c", "int b = 1;", "int b = 2;"))
    script = """echo "char *host = \\"$HOSTNAME\\";" >host.h
        for c in *.c; do gcc -include host.h -c $c -o $PREFIX/$c.o; done
        test ! -e /usr/bin/ccache"""
    project.recipe(bases.new(parent="tools"), components={name: component(script, path="src")})
    project.recipe(name="patched", extends="app", components={name: {"patches": ["b.patch"]}})
    builds = [("app", "0 / 3"), ("patched", "2 / 3")]
    if not builder:  # It finds its own recipe's cache, and not the newer one that has the patch.
        builds.append(("app", "3 / 3"))
    for number, (recipe, hits) in enumerate(builds):
        bump = f"--set={name}.version={number + 1}"
        plain = project.run("plan", recipe, "--json", bump).step(name)["key"]
        built = project.build("--cache", cache, "--step", name, bump, recipe=recipe).expect(0)
        assert (built.hits(name), built.step(name)["key"]) == (hits, plain)
        bases.forget()


@pytest.mark.slow
def test_it_keeps_what_the_last_compile_used_for_any_base_with_that_toolchain(project, bases, name):
    project.write("recipes/src/same.c", "int same = 1;\n")
    script = f'echo "carried: $(find /imagebuild-ccache/data | wc -l)" && {COMPILE}'

    def build(base, value):
        project.write("recipes/src/a.c", f"int a = {value};\n")
        project.recipe(base, components={name: component(script, path="src")})
        return project.build("--ccache", "--step", name).expect(0)

    bumped = bases.new(parent="tools", BUMPED="1")
    assert build(bases.new(parent="tools"), 1).hits(name) == "0 / 2"
    assert build(bumped, 2).hits(name) == "1 / 2"
    as_at_first = build(bumped, 1)
    assert as_at_first.hits(name) == "1 / 2"
    log = Path(as_at_first.step(name)["log"]).read_text()
    assert int(re.search(r"carried: (\d+)", log)[1]) < 30  # With ccache's counters it is over 500.

    # Only what lies behind the driver differs, and no version says so.
    newer = bases.new("RUN echo patched >>$(realpath /usr/bin/as)", "tools")
    assert build(newer, 1).hits(name) == "0 / 2"


@pytest.mark.slow
def test_random_edits_give_the_same_bytes_with_and_without_it(project, bases, name):
    base = bases.new(parent="toolchain")
    assert assert_caches_change_nothing(project, base, name, seed=1, rounds=2) > 0


@pytest.mark.parametrize("keys", [{}, {"kind": "system", "install": "true"}])
def test_none_of_it_reaches_a_components_files(project, bases, name, keys):
    project.write("recipes/src/a.c", "int a;\n")
    entry = component('gcc -c a.c -o "${PREFIX:-$OUT}/a.o"', path="src", **keys)
    project.recipe(bases.new(parent="tools"), components={name: entry})
    assert project.build("--ccache", "--step", name).expect(0).hits(name) == "0 / 1"
    bumped = ["--step", name, f"--set={name}.version=2"]
    assert project.build("--ccache", *bumped).expect(0).hits(name) == "1 / 1"
    assert project.build("--rebuild", name, *bumped).expect(0).step(name)["identical"]


def test_a_header_that_hides_another_is_seen_whatever_the_base_sets(project, bases, name):
    project.write("recipes/src/a.c", "#include <v.h>\nchar *a = V;\n")
    project.write("recipes/src/second/v.h", '#define V "old"\n')
    script = "sleep 1 && gcc -Ifirst -Isecond -MD -c a.c -o $PREFIX/a.o && rm -rf /tmp/*"
    base = bases.new(parent="tools", CCACHE_DEPEND="1", CCACHE_DIRECT="1", CCACHE_DISABLE="1")
    # Recipes of earlier releases may have these two keys.
    entry = component(script, path="src", ccache_depend=True, autoconf_cache=True)
    project.recipe(base, components={name: entry})
    assert project.build("--ccache", "--step", name).expect(0).hits(name) == "0 / 1"
    project.write("recipes/src/first/v.h", '#define V "new"\n')
    built = project.build("--ccache", "--step", name).expect(0)
    made = docker.files(f"imagebuild.local/{name}:{built.step(name)['key']}")
    assert b"new" in made[f"/opt/{name}/a.o"].content
