import pytest

from tests.support.project import component
from tests.support.sources import patch

COMPILE = "for c in *.c; do gcc -MD -c $c -o $PREFIX/$c.o; done"


@pytest.fixture
def name(bases):
    """Of the component. A compiler cache is found by it, so no other test may have it."""
    return f"c{bases.mark}"


@pytest.mark.slow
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
    # The last finds its own recipe's cache, and not the newer one that has the patch.
    for number, (recipe, hits) in enumerate(
        (("app", "0 / 3"), ("patched", "2 / 3"), ("app", "3 / 3"))
    ):
        bump = f"--set={name}.version={number + 1}"
        plain = project.run("plan", recipe, "--json", bump).step(name)["key"]
        built = project.build("--cache", cache, "--step", name, bump, recipe=recipe).expect(0)
        assert (built.hits(name), built.step(name)["key"]) == (hits, plain)
        bases.forget()


@pytest.mark.slow
def test_a_new_base_reuses_it_only_with_the_same_toolchain(project, bases, name):
    project.write("recipes/src/a.c", "int a = 1;\n")
    # Only what lies behind the driver differs, as when ROCm changes under the same hipcc.
    newer = "RUN mkdir -p /opt/rocm/bin && ln -s /usr/bin/make /opt/rocm/bin/hipconfig"
    for change, hits in (("", "0 / 1"), ("ENV BUMPED=1", "1 / 1"), (newer, "0 / 1")):
        base = bases.new(change, parent="tools")
        project.recipe(base, components={name: component(COMPILE, path="src")})
        assert project.build("--ccache", "--step", name).expect(0).hits(name) == hits


@pytest.mark.parametrize(("depend", "hits"), [(False, "2 / 2"), (True, "1 / 2")])
@pytest.mark.slow
def test_depend_mode_skips_the_preprocessor(project, bases, name, depend, hits):
    project.write("recipes/src/a.c", '#include "a.h"\nint a = 1;\n')
    project.write("recipes/src/b.c", "int b = 1;\n")
    entry = component(COMPILE, path="src", ccache_depend=depend)
    project.recipe(bases.new(parent="tools"), components={name: entry})
    for unused in "12":  # only the preprocessor can tell that this changes nothing
        project.write("recipes/src/a.h", f"#define UNUSED {unused}\n")
        built = project.build("--ccache", "--step", name).expect(0)
    assert built.hits(name) == hits
    other = project.run("plan", "app", "--json", f"--set={name}.ccache_depend={not depend}")
    assert other.step(name)["key"] == built.step(name)["key"]
