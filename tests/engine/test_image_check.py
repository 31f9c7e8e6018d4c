"""`libraries resolve` passes an image only if it works as a cluster will run it."""

import pytest

from tests.support import docker
from tests.support.project import component

TOOLS = r"""
# library FILE SOURCE [FLAG...], and program likewise
library() {
    mkdir -p "${1%/*}"
    gcc -w -std=gnu89 -shared -fPIC -xc - -xnone -o "$1" -Wl,-soname,"${1##*/}" "${@:3}" <<<"$2"
}
program() {
    mkdir -p "${1%/*}"
    gcc -w -std=gnu89 -xc - -xnone -o "$1" "${@:3}" <<<"$2"
}
# for_machine FILE NUMBER makes an ELF file for another machine.
for_machine() {
    library "$1" 'f(){absent();}'
    { head -c 18 "$1"; printf "\\x$2"; tail -c +20 "$1"; } >/tmp/other
    cat /tmp/other >"$1"
}
library /tmp/libgone.so 'gone(){}'
site=/usr/local/lib/python3/site-packages
"""
FLAWED_BASE = """RUN mkdir -m 700 /theirs && ln -s /nowhere /usr/lib/libtheirs.so \\
 && touch /theirs/file /usr/lib/libfine.so.1 && chown 3000000 /theirs/file \\
 && ln -s libfine.so.1 /usr/lib/libfine.so \\
 && echo 'int absent(); int f(){absent();}' | gcc -shared -xc - -o /usr/lib/libflawed.so \\
 && echo 'int rccl(){}' | gcc -shared -xc - -o /usr/lib/librccl.so.1 \\
 && echo 'int dropped(){}' | gcc -shared -xc - -o /usr/lib/libuct.so.0"""


def test_plugins_gpu_code_and_the_bases_own_flaws_raise_no_alarm(project, bases):
    build = f"""{TOOLS}
    program $PREFIX/bin/host 'of_program(){{}} main(){{}}' -rdynamic
    program $PREFIX/bin/static 'void _start(){{}}' -static -nostdlib
    library $PREFIX/lib/libcore.so 'of_library(){{}}'
    library $PREFIX/lib/modules/one.so 'f(){{of_program(); of_library();}}'
    library $PREFIX/lib/modules/two.so 'of_plugin(){{}}'
    library $PREFIX/lib/inner/three.so 'f(){{of_plugin();}}'
    library $PREFIX/lib/libnccl-net.so 'f(){{rccl();}}'
    library $PREFIX/python/module.so 'f(){{PyLong_FromLong();}}'
    library $PREFIX/python/later.cpython-399-x86_64-linux-gnu.so 'f(){{PyNot_Yet();}}'
    for_machine $PREFIX/lib/libkernels.so e0
    ln -s /usr/lib/libfine.so "$PREFIX/lib/a link"
    """
    install = f"""{TOOLS}
    library $site/torch/lib/libc10.so 'c10(){{}}'
    library /srv/app/ops.so 'f(){{c10(); PyLong_FromLong();}}' -L$site/torch/lib -lc10
    library $site/wheel/optional.so 'f(){{gone();}}' -L/tmp -lgone
    mkdir $site/wheel-1.dist-info
    echo 'Tag: cp313-abi3-manylinux_2_28_x86_64' >$site/wheel-1.dist-info/WHEEL
    echo 'wheel/optional.so,,' >$site/wheel-1.dist-info/RECORD
    program /opt/env/bin/wish 'main(){{gone();}}' -L/tmp -lgone
    mkdir /opt/env/conda-meta
    echo '        "_path": "bin/wish",' >/opt/env/conda-meta/tk.json
    program /usr/local/bin/accepted 'main(){{gone();}}' -L/tmp -lgone
    (umask 077; mkdir -p /root/.cache/pip /etc/ssh; touch /root/.gitconfig /etc/ssh/host_key)
    program $'/srv/odd\\tname\\xff' 'main(){{}}'
    rm /tmp/libgone.so
    """
    app = {"kind": "system", "install": install, "check_exceptions": "/usr/local/bin/acc*"}
    project.recipe(bases.new(FLAWED_BASE, "tools"), components={"a": component(build), "app": app})
    built = project.build().expect(0, "libgone.so is not found")
    assert built.err.count("warning") == 1
    assert "excepted: /usr/local/bin/accepted" in built.check("libraries resolve")["detail"]


def test_each_fault_is_named_with_its_file(project, bases):
    build = f"""{TOOLS}
    program $PREFIX/bin/host 'main(){{}}' -rdynamic
    library $PREFIX/lib/libuct.so.0 'f(){{}}'
    library $PREFIX/lib/ucx/libuct_ib.so 'f(){{dropped();}}'
    library $PREFIX/python/module.so 'f(){{PyLong_FromLong(); PyNot_There();}}'
    library $PWD/libnet.so 'f(){{}}'
    ln -s $PWD/libnet.so $PREFIX/lib/librccl-net.so
    ln -s loop $PREFIX/loop
    head -c 300 libnet.so >$PREFIX/lib/libcut.so
    for_machine $PREFIX/lib/libarm.so b7
    library $PREFIX/lib/libcrash.so '__attribute__((constructor)) f(){{puts("no"); exit(9);}}'
    """
    install = f"""{TOOLS}
    program /usr/local/bin/app 'main(){{gone();}}' -L/tmp -lgone
    program /usr/local/bin/foreign 'main(){{}}' -Wl,--dynamic-linker=/lib/ld-absent.so.1
    library /usr/local/lib/libolder.so 'newer(){{}}'
    program /usr/local/bin/newer 'main(){{newer();}}' -lolder -Wl,-rpath,/usr/local/lib
    library /usr/local/lib/libolder.so 'older(){{}}'
    install -D -m 600 /dev/null /etc/libibverbs.d/app.driver
    install -d -m 700 /opt/a/share
    install -D -o 2050011 /dev/null /root/.cache/unpacked
    install -D /dev/null /root/.hidden/python
    ln -s /root/.hidden/python /usr/local/bin/python
    rm /tmp/libgone.so /usr/lib/libfine.so.1
    """
    components = {
        "a": component(build, finish="ln -s /of/finish /usr/lib/libfinish.so"),
        "home": component(prefix="/root/.stack"),
        "app": {"kind": "system", "install": install},
    }
    project.recipe(bases.new(f"{FLAWED_BASE} && chmod 700 /root", "tools"), components=components)
    *found, _ = project.build().expect(5).check("libraries resolve")["detail"].splitlines()
    expected = {
        "/opt/a/lib/ucx/libuct_ib.so": "undefined symbol: dropped",
        "/opt/a/python/module.so": "undefined symbol: PyNot_There (",
        "/opt/a/lib/librccl-net.so": "a link to /imagebuild/a/source/libnet.so",
        "/opt/a/loop": "a link to loop",
        "/opt/a/lib/libcut.so": "cannot load it",
        "/opt/a/lib/libarm.so": "another kind of CPU",
        "/opt/a/lib/libcrash.so": "ends with status 9: no",
        "/opt/a/share": "its mode is 700",
        "/usr/local/bin/app": "libgone.so is not found",
        "/usr/local/bin/foreign": "its interpreter /lib/ld-absent.so.1",
        "/usr/local/bin/newer": "undefined symbol: newer",
        "/usr/local/bin/python": "only its owner can reach",
        "/etc/libibverbs.d/app.driver": "its mode is 600",
        "/root/.cache/unpacked": "the owner is 2050011:0",
        "/root/.stack": "cannot read it",
        "/usr/lib/libfine.so": "a link to libfine.so.1",
        "/usr/lib/libfinish.so": "a link to /of/finish",
    }
    by_file = {line.rpartition("(for ")[2].rstrip(")"): line for line in found}
    assert by_file.keys() == expected.keys()
    for file, words in expected.items():
        assert words in by_file[file]


@pytest.mark.parametrize("builder", ["default", "buildx"], indirect=True)
def test_what_scripts_and_the_dockerfile_add_is_checked_on_each_route(project, bases, builder):
    project.env |= builder
    project.write("app/Dockerfile", "ARG STACK\nFROM $STACK\nRUN ln -s /of/own /opt/own\n")
    app = {"kind": "system", "install": "ln -s /of/app /opt/app"}
    base = bases.new("RUN ln -s /of/base /opt/base")
    project.recipe(base, components={"app": app}, dockerfile="../app/Dockerfile")
    assert "/of/base" not in project.build().expect(5, "/of/app", "/of/own").err


def test_a_dockerfile_alone_is_checked_but_not_once_it_is_in_the_base(project, base):
    project.write("app/Dockerfile", "ARG STACK\nFROM $STACK\nRUN ln -s /of/own /opt/own\n")
    project.recipe(base, dockerfile="../app/Dockerfile")
    built = project.build().expect(5, "/of/own").recipe["image"]
    project.recipe(built, "above", components={"a": component()})
    project.build(recipe="above").expect(0)


ENTRY_POINTS = r"""RUN cd /opt && printf '#!/bin/sh\r\nexec "$@"\r\n' >windows \
 && printf '#!/bin/sh\nset -e\ntouch /etc/started\nexec "$@"\n' >for-root \
 && printf '#!/usr/bin/env python9\n' >no-python && printf '#!/bin/sh\n' >plain \
 && printf '#!/bin/sh\nset -e\ntouch ~/ok\nexec "$@" >/dev/null\n' >quiet \
 && chmod +x windows for-root no-python quiet"""


@pytest.fixture(scope="module")
def with_entry_points(engine):
    with docker.Bases() as bases:
        yield bases.new(ENTRY_POINTS)


@pytest.mark.xdist_group("entry points")
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"entrypoint": ["/opt/typo"]}, "/opt/typo is not found"),
        ({"entrypoint": ["/opt/plain"]}, "/opt/plain is not executable"),
        ({"entrypoint": ["/opt/windows"]}, r"its interpreter /bin/sh\r is not found"),
        ({"entrypoint": ["/opt/no-python"]}, "its interpreter python9 is not found"),
        ({"entrypoint": ["/opt/for-root"]}, "Permission denied"),
        ({"entrypoint": ["/opt/quiet"], "cmd": ["typo"]}, "typo is not found"),
    ],
)
def test_an_image_without_a_prefix_must_start(project, with_entry_points, settings, words):
    project.recipe(with_entry_points, image=settings)
    project.build().expect(5, words)


@pytest.mark.xdist_group("entry points")
def test_an_entry_point_that_needs_root_can_be_an_exception(project, with_entry_points):
    settings = {"entrypoint": ["/opt/for-root"]}
    project.recipe(with_entry_points, image=settings, check_exceptions="/opt/for-root")
    project.build().expect(0)


def test_the_bases_entry_point_may_not_preload_its_own_copy(project, bases):
    base = bases.new(
        r"""RUN mkdir /theirs && echo 'int f(){}' | gcc -shared -xc - -o /theirs/libx.so.1.0 \
         && printf '#!/bin/sh\nexport LD_PRELOAD=/theirs/libx.so.1.0\nexec "$@"\n' >/enter \
         && chmod +x /enter
        ENTRYPOINT ["/enter"]""",
        "tools",
    )
    ours = component(f"{TOOLS}\nlibrary $PREFIX/lib/libx.so.1 'f(){{}}'")
    project.recipe(base, components={"a": ours})
    project.build().expect(
        5, "libx.so.1 resolves to /theirs/libx.so.1.0", "behind the entry point, LD_PRELOAD leads"
    )


def test_a_rank_that_is_started_over_ssh_has_the_images_variables(project, bases):
    rank = 'mkdir "$PREFIX/bin"; cp /usr/bin/printenv "$PREFIX/bin/rank"'
    env = {"NCCL_NET_PLUGIN": "librccl-anp.so", "OWN": "it's #1 $HOME"}
    base = bases.new(parent="sshd", HSA_OF_BASE="1", BASES_TOKEN="other")
    project.recipe(base, components={"a": component(rank, env=env)})
    built = project.build().expect(0).recipe["image"]
    # sshd serves one connection through a pipe, so no port is opened.
    session = """
    useradd -m -p '*' -s /bin/sh plain
    ssh-keygen -q -t ed25519 -N '' -f /tmp/key
    install -D /tmp/key.pub /etc/keys
    over_ssh() {
        ssh -i /tmp/key -o StrictHostKeyChecking=no -o LogLevel=error "$1@node" \\
            -o ProxyCommand="/usr/sbin/sshd -i -o AuthorizedKeysFile=/etc/keys $2" "$3"
    }
    over_ssh root '-o UsePAM=no' 'rank NCCL_NET_PLUGIN OWN HSA_OF_BASE; ! rank BASES_TOKEN'
    over_ssh plain '' 'rank NCCL_NET_PLUGIN LD_LIBRARY_PATH'
    """
    said = docker.run(built, session).splitlines()
    assert said == [*env.values(), "1", "librccl-anp.so", "/opt/a/lib"]


def test_a_changed_exception_is_checked_again(project, published_base, repository):
    def recipe(*exceptions):
        app = {"kind": "system", "install": "ln -s /of/host /opt/mounted"}
        project.recipe(published_base, components={"app": app}, check_exceptions=[*exceptions])

    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    recipe("/opt/mounted")
    digest = ["app", "--digest", project.build("--candidate").expect(0).recipe["digest"]]
    recipe()
    project.run("promote", *digest).expect(5, "not run on this digest")
    project.run("verify", *digest).expect(5, "/of/host")
    recipe("/opt/m*")
    project.run("verify", *digest).expect(0)
    project.run("promote", *digest).expect(0)


def test_an_image_of_an_earlier_version_is_told_of_new_faults_and_passes(project, bases):
    earlier = bases.new(
        """RUN mkdir -p /etc/imagebuild /opt/a && echo {} >/etc/imagebuild/manifest.json \\
         && ln -s /gone /opt/a/link && chmod 700 /opt/a
        ENTRYPOINT ["/typo"]"""
    )
    project.recipe(earlier, components={"a": component()})
    project.run("verify", "app", "--image", earlier).expect(0, "/gone", "mode is 700", "/typo")
