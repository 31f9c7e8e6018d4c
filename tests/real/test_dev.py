"""`dev` with a real make and compiler, and in the cases that are too slow for CI."""

import os

from imagebuild.recipe.loading.project import Project
from tests.support import docker, remote
from tests.support.developing import developer as developer
from tests.support.project import component
from tests.support.stack import Standins

MAKEFILE = """
program: main.o parts.a
\tcc -o $@ main.o -Wl,--whole-archive parts.a -Wl,--no-whole-archive
parts.a: $(patsubst %.c,%.o,$(wildcard part*.c))
\tar rc $@ $^
main.o: word.h
word.h: word.txt
\tsed 's/.*/#define WORD "&"/' $< >$@
"""
MAIN = '#include <stdio.h>\n#include "word.h"\nint main(void) { puts(WORD); }\n'
COPIES = 'cp -a . "$PREFIX"'
SHOW = "#include <stdio.h>\nconst char *word(void);\nint main(void) { puts(word()); }"
LIBTOOL_PROJECT = {
    "configure.ac": """
        AC_INIT([low], [1])
        AC_CONFIG_AUX_DIR([.])
        AM_INIT_AUTOMAKE([foreign])
        LT_INIT
        AC_CONFIG_FILES([Makefile low/Makefile low/part/Makefile top/Makefile])
        AC_OUTPUT
    """,
    "Makefile.am": "SUBDIRS = low top\n",
    "low/Makefile.am": """
        SUBDIRS = part
        lib_LTLIBRARIES = liblow.la
        liblow_la_SOURCES =
        liblow_la_LIBADD = part/libpart.la
        include_HEADERS = low.h
    """,
    "low/low.h": "",
    "low/part/Makefile.am": "noinst_LTLIBRARIES = libpart.la\nlibpart_la_SOURCES = part.c\n",
    "low/part/part.c": 'const char *word(void) { return "one"; }',
    "top/Makefile.am": "bin_PROGRAMS = show\nshow_LDADD = ../low/liblow.la\n",
    "top/show.c": SHOW,
}


def part(word):
    function = f'__attribute__((constructor)) static void f() {{ puts("{word}"); }}'
    return f"#include <stdio.h>\n{function}\n"


def test_make_gives_what_a_clean_build_would(developer, bases):
    makes = 'make && cp program "$PREFIX/bin"'
    build = f'mkdir "$PREFIX/bin"; cp README "$PREFIX"; {makes}'
    lib = component(build, path="../lib", rebuild=makes)
    developer.project.recipe(bases.new(parent="toolchain"), components={"lib": lib})
    developer.write({"Makefile": MAKEFILE, "main.c": MAIN, "README": "read\n"})
    developer.write({"part1.c": part("a"), "part2.c": part("b"), "en": "one\n", "de": "eins\n"})
    developer.path("word.txt").symlink_to("en")
    assert developer.sees("program") == ["a", "b", "one"]

    for word in ("c", "a"):  # an edit and its reversal, each dated long ago
        developer.write({"part1.c": part(word)})
        os.utime(developer.path("part1.c"), (1, 1))
        assert developer.sees("program") == [word, "b", "one"]
        assert developer.log().count(" -c ") == 1

    developer.path("word.txt").unlink()
    developer.path("word.txt").symlink_to("de")
    assert developer.sees("program") == ["a", "b", "eins"]

    developer.path("part2.c").unlink()
    assert developer.sees("program; cat /opt/lib/README") == ["a", "eins", "read"]
    assert developer.scripts_run() == ["rebuild", "build"]  # `rebuild` does not install the README
    assert " -c " not in developer.log()

    developer.dev("true", "--fresh").expect(0, "in a new tree, since --fresh")
    assert developer.log().count(" -c ") == 2


def test_with_libtool_only_an_edited_library_is_linked_unless_its_symbols_change(developer, bases):
    build = 'autoreconf -i && ./configure --prefix="$PREFIX" --disable-static && make install'
    lib = component(build, path="../lib", rebuild='bash "$FILES/_remake.sh"')
    developer.project.recipe(bases.new(parent="toolchain"), components={"lib": lib})
    developer.write(LIBTOOL_PROJECT)
    assert developer.sees("show") == ["one"]

    for word in ("two", "three"):
        developer.write({"low/part/part.c": f'const char *word(void) {{ return "{word}"; }}'})
        assert developer.sees("show") == [word]
        assert "liblow.la '/opt/lib/lib'" in developer.log()
        assert "-o show" not in developer.log()
    developer.write({"top/show.c": SHOW.replace("puts(word())", 'puts(word()); puts("too")')})
    developer.write({"top/.show.c.swp": ""})
    assert developer.sees("show") == ["three", "too"]
    assert "liblow.la '/opt/lib/lib'" not in developer.log()

    developer.write({"low/low.h": "/*edited*/"})
    assert developer.sees("cat /opt/lib/include/low.h") == ["/*edited*/"]
    developer.write({"low/part/part.c": "int renamed;"})
    developer.dev("show").expect(4, "undefined reference")


def test_what_build_changes_in_the_source_is_changed_once(developer, base):
    lib = component(f"echo built >>notes; {COPIES}", path="../lib", rebuild=COPIES)
    developer.project.recipe(base, components={"lib": lib})
    developer.write({"notes": "one\n", "other": "a\n"})
    developer.sees("true")
    for edit, script, seen in [
        ({"other": "b\n"}, "rebuild", ["one", "built", "b"]),
        ({"notes": "two\n"}, "build", ["two", "built", "b"]),
    ]:
        developer.write(edit)
        assert developer.sees("cat /opt/lib/{notes,other}") == seen
        assert developer.scripts_run() == [script]
    assert developer.sees("cat /opt/lib/notes", "--set=lib.rebuild=null") == ["two", "built"]
    assert developer.scripts_run() == ["build"]


def test_a_prepared_file_is_compiled_again_only_if_it_comes_out_otherwise(developer, bases):
    makes = 'make main && cp main "$PREFIX"'
    lib = component(makes, path="../lib", rebuild=makes, prepare='sed -i "s/WORD/$(<word)/" main.c')
    developer.project.recipe(bases.new(parent="toolchain"), components={"lib": lib})
    developer.write({"main.c": '#include <stdio.h>\nint main() { puts("WORD"); }', "word": "one"})
    developer.sees("true")
    developer.write({"unread": ""})
    assert developer.sees("/opt/lib/main") == ["one"]
    assert "is up to date" in developer.log()
    developer.write({"word": "two"})
    assert developer.sees("/opt/lib/main") == ["two"]


def test_a_script_that_cannot_run_twice_gets_a_new_tree(developer, base):
    project = developer.project
    for keys in ({"build": f"mkdir build; {COPIES}"}, {"build": COPIES, "prepare": "mkdir /x"}):
        project.recipe(base, components={"lib": {"path": "../lib", **keys}})
        developer.write({"file": "one\n"})
        developer.sees("true")
        developer.write({"file": "two\n"})
        assert developer.dev("cat /opt/lib/file").expect(0, "cannot run twice").out == "two\n"


def test_other_flags_or_needs_have_a_tree_of_their_own(developer, base):
    project = developer.project
    project.write("recipes/components/lib/component.yaml", "{needs: [need], rebuild: 'false'}")
    script = 'echo {{ args | join(" ") }} "$(<"$NEED_PREFIX/file")" >"$PREFIX/file"'
    project.write("recipes/components/lib/build.sh.j2", script)
    need = component('echo "$VERSION" >"$PREFIX/file"', version="1")
    project.recipe(base, components={"need": need, "lib": {"path": "../lib", "args": ["x"]}})
    developer.write({"file": ""})
    assert developer.sees("cat /opt/lib/file") == ["x", "1"]
    assert developer.sees("cat /opt/lib/file", "--set=lib.args=[y]") == ["y", "1"]
    assert developer.sees("cat /opt/lib/file", "--set=need.version=2") == ["x", "2"]
    assert "new tree" not in developer.dev("true").expect(0).err
    assert len(developer.trees()) == 3


def test_the_image_of_an_earlier_build_with_source_serves_over_ssh(developer, base, tmp_path):
    project = developer.project
    lib = component(COPIES, url="https://example.invalid/lib.tar.gz")
    user = component('cp "$LIB_PREFIX/file" "$PREFIX"', needs=["lib"])
    project.recipe(base, components={"lib": lib, "user": user}, image={"user": "1234"})
    developer.write({"file": "built\n"})
    project.build("--source=lib=lib").expect(0)
    developer.write({"file": "edited\n"})
    with remote.over_ssh(tmp_path) as env:
        ran = developer.dev("cat /opt/{lib,user}/file; id -u", "--source=lib=lib", **env)
    assert ran.expect(0).out.split() == ["edited", "built", "1234"]


def test_without_the_recipes_own_source_the_image_is_built_from_the_folder(developer, base, web):
    lib = component(COPIES, url=f"{web.url}/missing.tar.gz")
    developer.project.recipe(base, components={"lib": lib})
    developer.write({"file": "one\n"})
    developer.dev("true", "--source=lib=lib").expect(0, "404", "the image is built with lib")
    developer.write({"file": "two\n"})
    ran = developer.dev("cat /opt/lib/file", "--source=lib=lib").expect(0)
    assert (ran.out, "image" in ran.err) == ("two\n", False)


def test_a_secret_reaches_no_log_and_does_not_stay_in_the_tree(developer, base, buildx, engine):
    script = 'cat /run/secrets/TOKEN; wc -c </run/secrets/TOKEN >"$PREFIX/length"'
    lib = component(script, path="../lib", secrets=["TOKEN"])
    developer.project.recipe(base, components={"lib": lib})
    developer.write({"file": ""})
    ran = developer.dev("cat /opt/lib/length", TOKEN="s3cret", DOCKER_CONFIG=buildx)
    assert ran.expect(0).out == "6\n"
    assert "***" in developer.log()
    [tree] = developer.trees()
    for folder in ("/run", "/imagebuild"):
        assert b"s3cret" not in b"".join(docker.client().api.get_archive(tree, folder)[0])


def test_the_catalogues_scripts_rebuild_the_stand_ins(developer, bases, tmp_path):
    versions = {"ucx": "1.15.0", "openmpi": "4.1.6", "rccl": "7.1.0", "anp": "1.3.0"}
    standins = Standins(tmp_path)
    options = standins.options(bases.new(parent="vendor"), rccl_tests="1", **versions)
    developer.project.recipe(extends="v25.11-ainic")
    options.append("--offline")
    developer.project.build(*options).expect(0)
    [stack] = Project(developer.project.folder / "recipes").load("app").stacks
    for name, version, file, installed in [
        ("ucx", "1.15.0", "ucp.c", "lib/libucp.so.0"),
        ("openmpi", "4.1.6", "mpi.c", "lib/libmpi.so.40"),
        ("rccl", "7.1.0", "src/init.cc", "build/release/librccl.so"),
        ("anp", "1.3.0", "src/plugin.cc", "lib/librccl-anp.so"),
        ("rccl-tests", "1", "perf.c", "bin/all_reduce_perf"),
    ]:
        developer.sees("true", *options, name=name)
        source = standins.tree(name, version) / file
        text = source.read_text()
        source.write_text(f'{text}__attribute__((used)) const char mark[] = "was-edited";\n')
        reads = f"grep -c was-edited {stack.components[name].prefix}/{installed}"
        assert developer.sees(reads, *options, name=name) == ["1"]
        assert developer.scripts_run(name) == ["rebuild"]
        source.write_text(text)  # or the next component would have another need
