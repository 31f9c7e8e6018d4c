"""A catalogue entry and a source for it, which build with nothing but a shell."""

from tests.support.sources import archive

# It builds only if /etc/early is there, and with the `make` in tools/.
SOURCE = {
    "configure": 'cat /etc/early >made; echo "$CFLAGS ${2:-}" >>made; echo "${1#*=}" >prefix\n',
    "greeting": "hello\n",
}
MAKE = '#!/bin/sh\nmkdir -p "$(cat prefix)/share" && cp made greeting "$(cat prefix)/share"\n'


def write(project):
    project.write("recipes/components/toy/component.yaml", "url: https://a.example/{version}.tgz\n")
    project.write(
        "recipes/components/toy/build.sh.j2",
        'bash ./configure --prefix="$PREFIX" {{ args }}\nmake install\n',
    )
    project.write("toy-1.2.tar.gz", archive(SOURCE, "toy-1.2/"))
    project.write("tools/make", MAKE).chmod(0o755)
