"""Small C, C++ and autoconf projects, edited at random, and built with and without caches."""

import random
import re
import shutil
from pathlib import Path

from tests.support.project import component

UNITS = 12
FOLDERS = ("src/first", "src/second", "need/include")
"""The include path. A header that none of them has is found in src/last."""
FLAGS = ("-O0 -g", "-O2 -g", "-O1 -g3", "-O2 -g -DEXTRA=2", "-Os -g -MMD")

SOURCES = {
    "c": """#include <unit{n}.h>
        #if __has_include(<optional{n}.h>)
        int has_option{n};
        #endif
        int get{n}(void) {{ return value{n}() + EXTRA; }}
        """,
    "cpp": """#include <unit{n}.h>
        template <int N> int times() {{ return N * value{n}(); }}
        int get{n}() {{ return times<EXTRA>(); }}
        """,
}
OTHERS = {
    "included.s": '.include "data.inc"\n',
    "inline.c": '__asm__(".include \\"data.inc\\"");\n',
    "marker.cpp": 'asm(R"(\n# 1 "x" ; .incbin "data.inc"\n)");\n',
    "configured.c": '#include "config.h"\nconst char *cc = CC_PATH; int found = FOUND;\n',
    "configure.ac": """AC_INIT([edited], [1])
        AC_CONFIG_HEADERS([config.h])
        AC_PROG_CC
        AC_PATH_PROG([CC_PATH], [$CC])
        AC_DEFINE_UNQUOTED([CC_PATH], ["$CC_PATH on $HOSTNAME"], [As Open MPI records them.])
        AC_CHECK_HEADERS([optional0.h optional1.h optional2.h], [], [], [/**/])
        AC_CACHE_CHECK([the value], [ac_cv_found],
            [AC_COMPUTE_INT([ac_cv_found], [VALUE0], [#include <unit0.h>])])
        AC_DEFINE_UNQUOTED([FOUND], [$ac_cv_found], [From a header.])
        AC_OUTPUT
        """,
}
SCRIPT = """export CPPFLAGS="-Ifirst -Isecond -I$NEED_PREFIX/include -Ilast -include extra.h"
    autoheader && autoconf && ./configure --quiet && cp config.h "$PREFIX"
    for file in *.c *.s; do gcc $CPPFLAGS {flags} -c "$file" -o "$PREFIX/$file.o"; done
    for file in *.cpp; do g++ $CPPFLAGS {flags} -c "$file" -o "$PREFIX/$file.o"; done"""


class EditedSources:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.flags = FLAGS[0]
        self.files = {f"src/{name}": re.sub(r"(?m)^ +", "", text) for name, text in OTHERS.items()}
        self.files |= {"src/data.inc": ".byte 1\n", "need/include/need.h": ""}
        self.files["src/extra.h"] = "#ifndef EXTRA\n#define EXTRA 1\n#endif\n"
        for n in range(UNITS):
            suffix = "cpp" if n % 3 == 2 else "c"
            self.files[f"src/unit{n}.{suffix}"] = SOURCES[suffix].format(n=n)
            self.files[f"src/last/unit{n}.h"] = self._header(n)

    def edit(self):
        """Edit the headers of half the units, and sometimes the flags."""
        edits = [self._add, self._remove, self._move, self._change, self._indent, self._toggle]
        for n in self.random.sample(range(UNITS), UNITS // 2):
            self.random.choice(edits)(n)
        self.files["src/data.inc"] = f".byte {self.random.randrange(256)}\n"
        if self.random.random() < 0.25:
            self.flags = self.random.choice(FLAGS)

    def write(self, project, base, name):
        shutil.rmtree(project.folder / "recipes", ignore_errors=True)
        for path, text in self.files.items():
            project.write(f"recipes/{path}", text)
        need = component('cp -r include "$PREFIX"', path="need")
        edited = component(SCRIPT.format(flags=self.flags), path="src", needs=["need"])
        project.recipe(base, components={"need": need, name: edited})

    def _header(self, n):
        number = self.random.randrange(1, 9)
        return f"#define VALUE{n} {number}\nstatic int value{n}(void) {{ return VALUE{n}; }}\n"

    def _in_use(self, n):
        paths = (f"{folder}/unit{n}.h" for folder in (*FOLDERS, "src/last"))
        return next(path for path in paths if path in self.files)

    def _add(self, n):
        self.files[f"{self.random.choice(FOLDERS)}/unit{n}.h"] = self._header(n)

    def _remove(self, n):
        if "/last/" in self._in_use(n):
            self._add(n)
        else:
            del self.files[self._in_use(n)]

    def _move(self, n):
        path = self._in_use(n)
        text = self.files[path] if "/last/" in path else self.files.pop(path)
        self.files[f"{self.random.choice(FOLDERS)}/unit{n}.h"] = text

    def _change(self, n):
        self.files[self._in_use(n)] = self._header(n)

    def _indent(self, n):
        """The preprocessor's output stays the same, and the debugging information does not."""
        path = self._in_use(n)
        self.files[path] = self.files[path].replace("static ", "static  ")

    def _toggle(self, n):
        path = f"src/second/optional{n}.h"
        if self.files.pop(path, None) is None:
            self.files[path] = ""


def assert_caches_change_nothing(project, base, name, seed, rounds):
    """Return the number of compiles that hit the cache."""
    sources, hits = EditedSources(seed), 0
    for number in range(rounds + 1):
        sources.write(project, base, name)
        built = project.build("--ccache", "--step", name).expect(0)
        if number > 0:
            log = Path(built.step(name)["log"]).read_text()
            hits += int(re.search(r"(?:Hits:|cache hit \(preprocessed\)) +(\d+)", log)[1])
            audit = project.build("--step", name, "--rebuild", name, "--cache-read-only")
            step = audit.expect(0).step(name)
            assert (step["identical"], step["differing_files"]) == (True, []), f"round {number}"
        sources.edit()
    return hits
