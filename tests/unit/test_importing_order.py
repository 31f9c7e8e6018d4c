"""What `import` carries over keeps its order, its stage and its surroundings."""

from imagebuild.host.local_path import walk_source
from tests.support.importing import imported

UCX = (
    "git clone -b v1.18.0 https://github.com/openucx/ucx /s/ucx && cd /s/ucx"
    " && ./configure --prefix=/opt/ucx && make install"
)
MPI = (
    "git clone -b v5.0.7 https://github.com/open-mpi/ompi /s/mpi && cd /s/mpi"
    " && ./configure --prefix=/opt/mpi --with-ucx=/opt/ucx && make install"
)


def test_a_step_comes_after_the_components_before_it_and_before_those_after_it(project):
    done = imported(
        project,
        f"""
        FROM rocm/dev:7
        RUN first-tool --set-up
        RUN {UCX} && cd / && ucx_info -v > /etc/ucx-version && {MPI}
        RUN mpicc -o /usr/bin/app /app.c
        """,
    )
    assert "first-tool" in done.runs_before("ucx")
    assert "ucx_info" not in done.runs_before("ucx")
    assert "ucx_info -v > /etc/ucx-version" in done.runs_before("openmpi")
    [between] = (name for name in done.recipe["components"] if name.startswith("line-3"))
    assert done.component(between)["needs"] == ["line-2", "ucx"]
    assert "RUN mpicc -o /usr/bin/app /app.c" in done.rest
    assert done.result.json["kept"] == [2, 3, 4]


def test_a_component_does_not_get_one_that_came_after_it(project):
    mpi = MPI.replace(" --with-ucx=/opt/ucx", "")
    done = imported(project, f"FROM rocm/dev:7\nRUN {mpi}\nRUN mpirun x\nRUN {UCX}\n")
    assert done.stack.components["openmpi"].needs == ()
    assert "mpirun x" in done.runs_before("ucx")


def test_an_application_that_no_component_uses_is_installed_once_after_them(project):
    app = "git clone https://example.org/trainer && cd trainer && pip install ."
    done = imported(project, f"FROM rocm/dev:7\nRUN {app}\nRUN {UCX}\n")
    assert (done.runs_before("ucx"), app in done.rest) == ("", True)
    done = imported(project, f"FROM rocm/dev:7\nRUN {app}\nRUN trainer x\nRUN {UCX}\n", "--force")
    assert app in done.runs_before("ucx")


def test_a_component_stays_behind_a_line_that_only_a_dockerfile_can_do(project):
    copy = "COPY --from=example/sdk /sdk/include /usr/include"
    done = imported(project, f"FROM rocm/dev:7\n{copy}\nRUN {UCX}\n")
    assert done.components == {}
    assert done.rest.index(copy) < done.rest.index(UCX)
    copy = "COPY --from=example/uv /uv /usr/bin/"
    done = imported(project, f"FROM rocm/dev:7\n{copy}\nRUN {UCX}\n", "--force")
    assert (list(done.components), done.kept) == (["ucx"], [copy])


def test_a_component_needs_an_earlier_one_only_if_it_may_find_it(project):
    rccl = "RUN git clone https://github.com/ROCm/rccl && cd rccl && ./install.sh -i"
    for ucx, needs in (
        (UCX, ()),
        (UCX.replace("/opt/ucx", "/usr/local"), ("ucx",)),
        (f"{UCX}\nENV PATH=/opt/ucx/bin:$PATH", ("ucx",)),
        (f"{UCX} && cp src/a.h /usr/include", ("ucx",)),
    ):
        done = imported(project, f"FROM rocm/dev:7\nRUN {ucx}\n{rccl}\n", "--force")
        assert done.stack.components["rccl"].needs == needs


def test_a_builder_stage_is_dissolved_into_its_components(project):
    done = imported(
        project,
        f"""
        FROM rocm/dev:7 AS build
        RUN apt-get update && apt-get install -y flex
        RUN ln -s gcc /usr/bin/cc
        RUN {UCX}
        FROM rocm/runtime:7
        RUN apt-get update && apt-get install -y libnuma1
        COPY --from=0 /opt/ucx /opt/ucx/
        """,
    )
    assert (done.recipe["builder"], done.recipe["apt"]) == ("rocm/dev:7", ["libnuma1"])
    assert done.component("ucx")["build_apt"] == ["flex"]
    assert "ln -s gcc /usr/bin/cc" in done.build_of("ucx").partition("begin")[0]
    assert (done.rest, done.kept) == ("", ["RUN ln -s gcc /usr/bin/cc"])


def test_a_stage_that_builds_more_stays_and_gets_the_component_from_the_stack(project):
    done = imported(
        project,
        f"""
        FROM rocm/dev:7
        RUN apt-get install -y flex && {UCX}
        RUN cc -o /app -L/opt/ucx/lib /app.c
        FROM rocm/dev:7
        COPY --from=0 /app /app
        COPY --from=0 /opt /opt
        """,
    )
    order = ["install -y flex", "--from=imagebuild-stack /opt/ucx /opt/ucx", "cc -o /app"]
    order += ["FROM ${STACK}\n", "COPY --from=stage-0 /app /app"]
    assert sorted(order, key=done.rest.index) == order
    assert "apt" not in done.recipe


def test_stages_that_args_select_with_onbuild_and_a_target(project):
    dockerfile = f"""
        ARG REMOTE=0
        FROM rocm/dev:7 AS base
        FROM base AS fetch_0
        ONBUILD COPY src /app
        FROM base AS fetch_1
        ONBUILD RUN git clone https://example.org/app /app
        FROM fetch_${{REMOTE}} AS app
        RUN --mount=type=cache,target=/c {UCX}
        FROM scratch AS export
        COPY --from=app /app /
        """
    done = imported(project, dockerfile, "--target=app", "--build-arg=REMOTE=1")
    assert done.result.json["unused_stages"] == ["fetch_0", "export"]
    assert "git clone https://example.org/app /app" in done.runs_before("ucx")
    assert (done.rest, done.result.json["kept"]) == ("", [6])
    project.run("import", ".", "--name=other").expect(2, "no base image", "--target: base")


def test_settings_move_into_the_recipe_unless_an_earlier_line_would_notice(project):
    done = imported(
        project,
        """
        FROM rocm/dev:7
        ENV MODE=build GREETING="hello there" PATH=/x:${PATH}
        RUN set-up $UNSET
        ENV MODE=run UNSET=1 QUIET=1 FROM_BASE=${VIRTUAL_ENV:-/usr}/bin
        LABEL team="a b" "with space"=1
        USER app
        EXPOSE 22
        ENTRYPOINT serve --port $PORT
        CMD ["$literal"]
        """,
    )
    env = {"MODE": "build", "GREETING": "hello there", "PATH": "/x:$PATH", "QUIET": "1"}
    assert (done.recipe["env"], done.recipe["labels"]) == (env, {"team": "a b", "with space": "1"})
    start = {"entrypoint": ["/bin/sh", "-c", "serve --port $PORT"], "cmd": ["$literal"]}
    assert done.recipe["image"] == start
    order = ["RUN set-up", "MODE=run", "UNSET=1", "${VIRTUAL_ENV:-/usr}", "EXPOSE 22", "USER app"]
    assert sorted(order, key=done.rest.index) == order


def test_the_context_holds_only_what_is_copied(project):
    for name in ("app/main.py", "app/main.pyc", "notes.txt", "data.bin"):
        project.write(name, "x")
    project.write(".dockerignore", "**/*.pyc\n")
    done = imported(
        project, "FROM rocm/dev:7\nCOPY app /app\nRUN --mount=src=data.bin,target=/d use /d\n"
    )
    names = [name for name, _ in walk_source(done.stack.dockerfile.folder)]
    assert names == ["app", "app/main.py", "data.bin"]


def test_files_that_are_not_there_yet_are_reported_and_the_recipe_lints(project):
    done = imported(project, f"FROM rocm/dev:7\nCOPY certs/ca.crt /etc/ssl/\nRUN {UCX}\n")
    assert "ca.crt" in done.runs_before("ucx")
    done.result.expect(0, "lacks the files that are copied on line 2")
    project.run("lint", "app").expect(0)


def test_stages_that_pass_a_prefix_along_are_all_dissolved(project):
    done = imported(
        project,
        f"""
        FROM rocm/dev:7 AS transport
        RUN {UCX}
        FROM rocm/dev:7 AS mpi
        COPY --from=transport /opt/ucx /opt/ucx
        RUN {MPI}
        FROM rocm/dev:7
        COPY --from=mpi /opt/ucx /opt/ucx
        COPY --from=mpi /opt/mpi /opt/mpi
        """,
    )
    assert (list(done.components), done.kept, done.rest) == (["ucx", "openmpi"], [], "")


def test_a_kept_command_keeps_its_folder_and_its_shells_settings(project):
    commands = f"set -u; export A=1; {UCX} && ldconfig /x && cd .. && cd other && use $A; rm -r /s"
    rest = imported(project, f"FROM rocm/dev:7\nRUN {commands}\n").rest.replace("\\\n    ", "")
    assert rest.endswith(
        "RUN mkdir -p /s; set -u; export A=1; ldconfig /x"
        " && mkdir -p /s/other && cd /s/other && use $A; rm -r /s\n"
    )


def test_a_component_that_the_image_does_not_take_stays_in_its_stage(project):
    stages = f"FROM rocm/dev:7\nRUN {UCX}\nRUN cc -o /app /app.c\nFROM rocm/dev:7\n"
    done = imported(project, f"{stages}COPY --from=0 /app /app\n")
    assert (done.components, UCX in done.rest) == ({}, True)
    done.result.expect(0, "ucx is kept", "Dockerfile:2")


def test_a_prefix_that_its_stage_changed_afterwards_is_still_copied(project):
    copy = "COPY --from=build /opt/ucx /opt/ucx"
    stages = f"FROM rocm/dev:7 AS build\nRUN {UCX}\nRUN rm -r /opt/ucx/share\nFROM rocm/dev:7\n"
    assert imported(project, f"{stages}{copy}\n").rest.endswith(f"RUN rm -rf /opt/ucx\n{copy}\n")
