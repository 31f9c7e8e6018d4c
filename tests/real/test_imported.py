"""rdma-core and perftest, from Debian's sources: by a Dockerfile, and by its imported recipe."""

import shutil
from pathlib import Path

import pytest

from demo import debian, quick, sources
from tests.support import docker
from tests.support.importing import built_by_docker, imported
from tests.support.project import SOURCES

pytestmark = pytest.mark.xdist_group("real")

DOCKERFILE = r"""
    ARG BASE
    FROM ${BASE}
    ARG RDMA_CORE=56.1
    ENV STACK=/opt/stack CFLAGS=-O1
    RUN apt-get update && apt-get install -y --no-install-recommends \
            gcc libc6-dev make cmake pkgconf python3 autoconf automake libtool \
            libnl-3-dev libnl-route-3-dev libpci-dev \
     && rm -rf /var/lib/apt/lists/*

    WORKDIR /src
    COPY rdma-core_${RDMA_CORE}.orig.tar.gz .
    RUN tar xf rdma-core_${RDMA_CORE}.orig.tar.gz
    WORKDIR rdma-core-${RDMA_CORE}/build
    RUN cmake .. -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX=$STACK/rdma \
            -DCMAKE_INSTALL_LIBDIR=lib -DNO_MAN_PAGES=1 -DNO_PYVERBS=1
    RUN make -j"$(nproc)" && make install
    ENV LD_LIBRARY_PATH=$STACK/rdma/lib
    WORKDIR /src
    RUN ls $STACK/rdma/bin > /opt/programs

    COPY perftest_25.01.0+0.80.orig.tar.gz .
    RUN mkdir perftest && tar xf perftest_*.tar.gz -C perftest --strip-components=1 \
     && cd perftest && sed -i 's/Version: /Patched Version: /' src/perftest_parameters.c \
     && ./autogen.sh \
     && ./configure --prefix=$STACK/perftest \
            CPPFLAGS=-I$STACK/rdma/include LDFLAGS=-L$STACK/rdma/lib \
     && make -j"$(nproc)" install
    RUN ln -s $STACK/perftest/bin/ib_write_bw /usr/local/bin/bandwidth
    WORKDIR /
    CMD ["bandwidth", "--version"]
    """
FIND = "find /opt /usr/local"
# A compiled file holds the path that it was built in, so its symbols are compared instead.
CONTENTS = f"""{FIND} -type f -print | while read -r file; do
    echo "$file $({{ nm -D --just-symbols "$file" 2>/dev/null || cat "$file"; }} | sha256sum)"
done"""


def survey(image):
    scripts = {
        "files": f"{FIND} -printf '%p %y %m %u %l\\n'",
        "contents": CONTENTS,
        "packages": "dpkg-query --show",
        "output": "bandwidth --version || true; ldd /usr/local/bin/bandwidth | grep -o '/opt[^ ]*'",
    }
    return {name: set(docker.run(image, script).splitlines()) for name, script in scripts.items()}


def test_the_dockerfile_and_its_recipe_install_the_same_files(project, engine):
    sources.download(quick.ARCHIVES, SOURCES)
    for archive in quick.ARCHIVES:
        shutil.copy(SOURCES / Path(archive).name, project.folder)
    base = debian.ensure_image()
    done = imported(project, DOCKERFILE, f"--build-arg=BASE={base}")
    assert done.components == {"rdma-core": "56.1", "perftest": "25.01.0+0.80"}

    ours = survey(project.build().expect(0).recipe["image"])
    with built_by_docker(project, BASE=base) as image:
        theirs = survey(image)
    assert ours == theirs
    assert {"Patched Version: 6.24", "/opt/stack/rdma/lib/libibverbs.so.1"} <= ours["output"]
