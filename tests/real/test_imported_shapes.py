"""Imported recipes with stages, users, heredocs and shared prefixes, built on Debian."""

import pytest

from demo import debian
from tests.support import docker, toy_source
from tests.support.importing import built_by_docker, imported
from tests.support.sources import archive

pytestmark = pytest.mark.xdist_group("real")

STAGES = """
    ARG BASE
    FROM $BASE AS build
    ENV CFLAGS=-O3
    RUN echo "only while building" > /etc/early \\
     && echo 'mkdir -p /opt/toy/share; cp made greeting /opt/toy/share' > /bin/make \\
     && chmod +x /bin/make
    ADD toy-1.2.tar.gz /src
    RUN cd /src/toy-1.2 && sh configure --prefix=/opt/toy && make install
    RUN mkdir /opt/app && tac /opt/toy/share/made > /opt/app/reversed
    FROM $BASE
    COPY --from=build /opt/toy /opt/toy
    COPY --from=0 /opt/app /opt/app
    RUN test ! -e /etc/early
    """
USERS = """
    ARG BASE
    FROM $BASE
    RUN echo dev:x:1000:0::/home/dev:/bin/sh >> /etc/passwd
    RUN install -o dev /dev/null /etc/early && install -o dev -d /opt/mine
    COPY tools/m* /usr/bin/
    SHELL ["/bin/bash", "-o", "pipefail", "-c"]
    USER dev
    RUN echo {a,b} "$(id -un)" $HOME > /etc/early && touch /opt/mine/file
    USER root
    COPY toy-1.2.tar.gz /tmp
    RUN cd /tmp && tar xf toy-1.2.tar.gz && cd toy-1.2 && sh configure --prefix=/usr/local \\
     && make install && cd .. && rm -r toy-1.2*
    USER dev
    RUN cp /usr/local/share/made /opt/mine/copied
    """
LISTING = (
    "for file in $(find /opt /usr/local/share ! -type d ! -path '/opt/toy/share/{}' | sort); do"
    " stat -Lc '%n %a %U' $file; cat $file; done"
)


@pytest.mark.parametrize(
    ("dockerfile", "moved", "seen"),
    [(STAGES, "", "-O3 \nonly while building"), (USERS, "*", "a b dev /home/dev")],
    ids=["stages", "users"],
)
def test_the_same_files_as_the_dockerfile(project, engine, dockerfile, moved, seen):
    toy_source.write(project)
    base = debian.ensure_image()
    assert imported(project, dockerfile, f"--build-arg=BASE={base}").components == {"toy": "1.2"}
    ours = docker.run(project.build().expect(0).recipe["image"], LISTING.format(moved))
    with built_by_docker(project, BASE=base) as theirs:
        assert ours == docker.run(theirs, LISTING.format(moved))
    assert seen in ours


def test_heredocs_before_a_component(project, engine):
    toy_source.write(project)
    dockerfile = """
        ARG BASE
        FROM $BASE
        ARG WHO=all
        COPY tools /usr/bin
        COPY <<EOF /etc/early
        for $WHO, it's $(not run) \\$LITERAL
        EOF
        RUN <<EOF
        cat >>/etc/early <<'END'
        $WHO END
        END
        false
        echo "$WHO" >>/etc/early
        EOF
        ADD toy-1.2.tar.gz /src
        RUN cd /src/toy-1.2 && CFLAGS=-g sh configure --prefix=/opt/toy && make install
        """
    imported(project, dockerfile, f"--build-arg=BASE={debian.ensure_image()}")
    made = docker.run(project.build().expect(0).recipe["image"], "cat /opt/toy/share/made")
    assert made == "for all, it's $(not run) $LITERAL\n$WHO END\nall\n-g"


def test_apt_installs_what_packages_recommend_as_it_did(project, engine):
    dockerfile = "ARG BASE\nFROM $BASE\nRUN apt-get update && apt-get install -y wget\n"
    base = debian.ensure_image()
    assert imported(project, dockerfile, f"--build-arg=BASE={base}").recipe["apt"] == ["wget"]
    ours = docker.run(project.build().expect(0).recipe["image"], "dpkg-query --show")
    with built_by_docker(project, BASE=base) as theirs:
        assert ours == docker.run(theirs, "dpkg-query --show")
    assert "publicsuffix" in ours


def test_a_build_that_changes_the_package_database_fails(project, engine):
    toy_source.write(project)
    project.write("tools/make", "#!/bin/sh\necho >> /var/lib/dpkg/status\n").chmod(0o755)
    dockerfile = """
        ARG BASE
        FROM $BASE
        COPY tools /usr/bin
        ADD toy-1.2.tar.gz /src
        RUN cd /src/toy-1.2 && make install
        """
    imported(project, dockerfile, f"--build-arg=BASE={debian.ensure_image()}")
    project.build().expect(4, "installs or removes system packages")


def test_a_component_that_pip_installs(project, bases):
    setup = (
        "from setuptools import setup; setup(name='amd_mori', version='1.2.2', py_modules=['mori'])"
    )
    project.write("mori-1.2.2.tar.gz", archive({"setup.py": setup, "mori.py": "print(7)"}, "mori/"))
    dockerfile = """
        ARG BASE
        FROM $BASE
        RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
        RUN apt-get install -y --no-install-recommends python3-setuptools
        ADD mori-1.2.2.tar.gz /src
        RUN cd /src/mori && pip install --break-system-packages --no-build-isolation . && rm -r /src
        """
    done = imported(
        project, dockerfile, f"--build-arg=BASE={bases.new(parent=debian.ensure_image())}"
    )
    assert done.components == {"mori": "1.2.2"}
    ours = project.build("--set=mori.checks=[]").expect(0).recipe["image"]
    assert docker.run(ours, "python3 -c 'import mori'; test ! -e /src") == "7"
