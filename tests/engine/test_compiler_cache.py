import re
from pathlib import Path

import pytest

from tests.support.project import component
from tests.support.sources import patch

COMPILE = "for c in *.c; do gcc -MD -c $c -o $PREFIX/$c.o; done"
CONFIGURE_AC = """
    AC_INIT([{name}], [1])
    AC_CACHE_CHECK([the answer of {name}], [ac_cv_answer], [ac_cv_answer={name}-$from_the_site])
    AC_CACHE_CHECK([a check of the package], [my_cv_check], [my_cv_check=yes side_effect=1])
    test "$side_effect" = 1 || AC_MSG_ERROR([a check of the package was skipped])
    {more}
    AC_OUTPUT
    """


@pytest.fixture
def name(bases):
    """Of the component. A compiler cache is found by it, so no other test may have it."""
    return f"c{bases.mark}"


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


def test_a_new_base_reuses_it_only_with_the_same_toolchain(project, bases, name):
    project.write("recipes/src/a.c", "int a = 1;\n")
    # Only what lies behind the driver differs, as when ROCm changes under the same hipcc.
    newer = "RUN mkdir -p /opt/rocm/bin && ln -s /usr/bin/make /opt/rocm/bin/hipconfig"
    for change, hits in (("", "0 / 1"), ("ENV BUMPED=1", "1 / 1"), (newer, "0 / 1")):
        base = bases.new(change, parent="tools")
        project.recipe(base, components={name: component(COMPILE, path="src")})
        assert project.build("--ccache", "--step", name).expect(0).hits(name) == hits


def test_it_keeps_only_what_the_last_compile_used(project, bases, name):
    project.write("recipes/src/same.c", "int same = 1;\n")
    script = f'echo "carried: $(find "$CCACHE_DIR" | wc -l)" && {COMPILE}'
    project.recipe(bases.new(parent="tools"), components={name: component(script, path="src")})
    for version, (value, hits) in enumerate(((1, "0 / 2"), (2, "1 / 2"), (1, "1 / 2")), 1):
        project.write("recipes/src/a.c", f"int a = {value};\n")
        built = project.build("--ccache", "--step", name, f"--set={name}.version={version}")
        assert built.expect(0).hits(name) == hits
    log = Path(built.step(name)["log"]).read_text()
    assert int(re.search(r"carried: (\d+)", log)[1]) < 30  # With ccache's counters it is over 500.


def test_depend_mode_skips_the_preprocessor(project, bases, name):
    project.write("recipes/src/a.c", '#include "a.h"\nint a = 1;\n')
    project.write("recipes/src/b.c", "int b = 1;\n")
    plain, depend = name, f"{name}d"
    components = {
        plain: component(COMPILE, path="src"),
        depend: component(COMPILE, path="src", ccache_depend=True),
    }
    project.recipe(bases.new(parent="tools"), components=components)
    for unused in "12":  # only the preprocessor can tell that this changes nothing
        project.write("recipes/src/a.h", f"#define UNUSED {unused}\n")
        built = project.build("--ccache", "--step", plain, "--step", depend).expect(0)
    assert (built.hits(plain), built.hits(depend)) == ("2 / 2", "1 / 2")
    other = project.run("plan", "app", "--json", f"--set={depend}.ccache_depend=false")
    assert other.step(depend)["key"] == built.step(depend)["key"]


def test_configure_keeps_its_answers_until_flags_needs_or_toolchain_change(project, bases, name):
    outer = CONFIGURE_AC.format(name="outer", more="AC_CONFIG_SUBDIRS([inner])")
    project.write("recipes/src/configure.ac", outer)
    project.write("recipes/src/inner/configure.ac", CONFIGURE_AC.format(name="inner", more=""))
    project.write("recipes/src/flags", "--enable-one")
    project.write("recipes/src/a.c", "int a = 1;\n")
    project.write("recipes/a.patch", patch("a.c", "int a = 1;", "int a = 2;"))
    script = """mkdir "$PREFIX/share" && echo from_the_site=site >"$PREFIX/share/config.site"
        autoconf && (cd inner && autoconf) && ./configure --prefix="$PREFIX" $(cat flags)
        echo "files of answers: $(ls /imagebuild-ccache/autoconf | wc -l)" """
    entry = component(script, path="src", needs=["lib"], autoconf_cache=True)
    components = {"lib": component(), name: entry}
    base = bases.new(parent="toolchain")

    def answers():
        project.recipe(base, components=components)
        built = project.build("--ccache", "--step", name).expect(0)
        log = Path(built.step(name)["log"]).read_text()
        assert "files of answers: 2" in log  # Those of earlier builds are gone.
        return re.findall(r"checking the answer of \w+\.\.\. (.*)", log)

    asked = ["outer-site", "inner-site"]
    assert answers() == asked
    entry["patches"] = ["a.patch"]
    assert answers() == ["(cached) outer-site", "(cached) inner-site"]
    project.write("recipes/src/flags", "--enable-two")
    assert answers() == asked
    components["lib"] = component('touch "$PREFIX/other"')
    assert answers() == asked
    base = bases.new("RUN ln -s gcc /usr/bin/clang", parent="toolchain")
    assert answers() == asked
