"""What imagebuild needs of any engine. It runs on the one that DOCKER_HOST names.

`make test-containerd` and `make test-podman` run it on a second engine.
"""

import pytest

from imagebuild.engine import connection
from imagebuild.engine.builders.choice import StepTraits
from imagebuild.engine.engine import Engine
from tests.support import docker
from tests.support.project import component, finished, has_own_engine
from tests.support.servers import Proxy

STACK = {
    "lib": component(
        'echo "$RANDOM$RANDOM" | tee "$PREFIX/file" >"$OUT/header"', build_output=True
    ),
    "tool": component('cat "$LIB_OUT/header" "$LIB_PREFIX/file" >"$PREFIX/file"', needs=["lib"]),
    "app": component('echo wheel >"$OUT/app"', kind="system", install='cp "$OUT/app" /etc/app'),
}
CHECK = {"name": "reads", "run": "cat /etc/app", "expect": "wheel"}


def route_of_a_compile():
    return Engine(print).route(StepTraits())


@pytest.fixture(autouse=True)
def default_network(project):
    del project.env["IMAGEBUILD_NETWORK"]


def test_a_stack_on_a_base_that_was_never_pushed_is_built_checked_and_released(
    project, bases, engine, repository, cache
):
    base = f"{repository}-never-pushed:1"
    engine.api.tag(bases.new("USER nobody"), *base.rsplit(":", 1))
    project.recipe(base, components=STACK, checks=[CHECK])
    options = ["--push", "--repository", repository, "--cache", cache, "--no-ccache"]

    pushed = project.build(*options).expect(0)
    assert pushed.built == {"lib", "tool", "app"}
    assert repository.digest("app") == pushed.recipe["digest"]
    assert "recipes/app.lock" not in project.files()
    assert pushed.check("reads")["result"] == "pass"
    # Both outputs of lib come from one compile.
    header, file = docker.run(pushed.recipe["image"], "cat /opt/tool/file").split()
    assert header == file
    described = docker.manifest(pushed.recipe["image"])["components"]["tool"]
    assert described["digest"] == cache.digest(f"tool-{pushed.step('tool')['key']}")
    assert set(project.build().expect(0).actions.values()) == {"cached"}

    bases.forget()
    assert project.build(*options, "--tag=changed", "--set=env.CHANGED=1").expect(0).built == set()


def test_a_pulled_base_is_locked_and_a_candidate_is_verified_elsewhere(
    project, bases, engine, published_base, repository
):
    engine.images.pull(published_base)
    project.env["IMAGEBUILD_REPOSITORY"] = str(repository)
    project.recipe(published_base, components={"app": STACK["app"]}, checks=[CHECK])
    digest = project.build("--candidate").expect(0).recipe["digest"]
    assert f"{published_base}: sha256:" in project.read("recipes/app.lock")

    bases.forget()
    project.run("verify", "app", "--digest", digest).expect(0)
    project.run("promote", "app").expect(0)
    assert repository.digest("app") == digest


def test_verify_checks_the_registrys_image_and_not_an_older_copy(
    project, bases, engine, repository
):
    name = f"{repository}:latest"
    bases.publish(bases.new(STATE="good"), name)
    older = engine.images.pull(name)
    digest = bases.publish(bases.new(STATE="broken"), name)
    older.tag(str(repository), "latest")
    project.recipe(checks=[{"name": "good", "run": "test $STATE = good"}])
    verified = project.run("verify", "app", "--image", name, "--json").expect(5)
    assert verified.recipe["digest"] == digest


def test_a_registry_that_fails_does_not_make_a_pulled_image_local(
    project, bases, engine, repository
):
    bases.publish(bases.new(STATE="good"), f"{repository}:1")
    with Proxy(repository.address) as proxy:
        name = f"{proxy.address}/{repository.path}:1"
        # The other engines would not pull from this port, but give a digest to every name.
        engine.images.pull(f"{repository}:1").tag(*name.rsplit(":", 1))
        if not any(proxy.address in each for each in engine.images.get(name).attrs["RepoDigests"]):
            engine.images.pull(name)
        proxy.fail("/manifests/", 403, times=1000)
        project.recipe(name, checks=[CHECK])
        project.build("--locked").expect(3, "no pin for")
        project.run("verify", "app", "--image", name).expect(6, proxy.address)


def test_a_failed_step_gives_its_status_and_leaves_no_image(project, bases, base):
    project.recipe(base, components={"a": component("echo 'the cause'; exit 7", build_output=True)})
    project.build().expect(4, "step a failed with exit status 7", "the cause")
    assert not bases.made()


def test_a_failed_pull_or_push_is_an_error(project, base, repository):
    project.recipe(f"{repository}@sha256:{'0' * 64}")
    project.build().expect(6, "cannot pull")
    project.recipe(base)
    project.build("--push", "--repository=127.0.0.1:1/app").expect(6, "127.0.0.1:1")


def test_checks_fail_by_status_by_output_and_by_deadline(project, bases, base, repository):
    checks = [
        {"name": "status", "run": "echo fine; false | cat"},
        {"name": "own status", "run": "exit 3"},
        {"name": "output", "run": "echo 1.2", "expect": r"1\.20"},
        {"name": "hangs", "run": "echo begun; sleep 600", "timeout": 3},
        {"name": "warns", "run": "echo 'warning: look here'"},
    ]
    project.recipe(base, checks=checks)
    said = (
        "exited with status 1",
        "exited with status 3",
        r"no match for /1\.20/",
        "deadline of 3 s",
        "warning: look here",
    )
    result = project.build("--push", "--repository", repository).expect(5, *said)
    assert [check["result"] for check in result.recipe["checks"]] == [*["fail"] * 4, "pass"]
    assert not repository.tags()
    assert not bases.containers()


def test_network_none_cuts_a_step_off(project, base, web):
    host, port = web.address.split(":")
    project.recipe(
        base, components={"a": component(f'true >/dev/tcp/{host}/{port}; touch "$PREFIX/a"')}
    )
    project.build("--step=a", "--network=none").expect(4, f"/dev/tcp/{host}/{port}: ")
    project.build("--step=a", "--network=host").expect(0)


def test_a_users_dockerfile_is_read_as_the_engine_reads_it(project, base):
    project.write(
        "app/Dockerfile",
        """
        ARG STACK
        FROM ${STACK} AS first
        RUN echo >/script \\
        from os import x
        FROM ${STACK}
        COPY --from=first /script /script
        """,
    )
    project.recipe(base, dockerfile="../app/Dockerfile")
    assert (
        docker.run(project.build().expect(0).recipe["image"], "cat /script") == "from os import x"
    )


def test_what_is_installed_into_a_volume_is_kept_unless_the_classic_builder_runs(project, bases):
    app = {"kind": "system", "install": "echo kept >/workspace/file"}
    project.recipe(bases.new("RUN mkdir /workspace\nVOLUME /workspace"), components={"app": app})
    if route_of_a_compile() != "classic":
        image = project.build().expect(0).recipe["image"]
        assert docker.run(image, "cat /workspace/file") == "kept"
    else:
        project.build().expect(4, "writes to /workspace, which the base declares a VOLUME")


@pytest.mark.parametrize("where", ["step", "check"])
def test_sigterm_stops_what_runs(project, bases, base, where):
    waits = "echo now-$((1 + 1)); sleep 600"
    slow = {"slow": component(waits)} if where == "step" else {}
    project.recipe(base, components=slow, checks=[{"name": "slow", "run": waits}])
    process = project.start("build", "app", "--json")
    try:
        project.wait_until_logged("slow", "now-2")
    finally:
        process.terminate()
    stopped = finished(process).expect(130, "interrupted")
    assert "Traceback" not in stopped.err
    assert (stopped.actions.get("image") == "built") == (where == "check")
    assert not bases.containers() + bases.temporary_names()
    assert project.run("plan", "app", "--json").built == set(slow)


@pytest.mark.parametrize("where", ["install", "check"])
def test_no_container_runs_on_after_sigkill(project, bases, base, engine, where):
    # It would outlive the loss of its children, and of its output.
    waits = "echo now-$((1 + 1)); while :; do sleep 600 || :; done"
    slow = {"slow": {"kind": "system", "install": waits}} if where == "install" else {}
    project.recipe(base, components=slow, checks=[{"name": "slow", "run": waits}])
    process = project.start("build", "app")
    try:
        project.wait_until_logged("slow", "now-2")
    finally:
        process.kill()
    finished(process)
    ours = {"label": f"imagebuild.test={bases.mark}", "status": "running"}
    docker.wait_for(lambda: not engine.api.containers(filters=ours), 30)


def test_gc_removes_what_a_build_made(project, bases, base, engine):
    project.recipe(base, components={"a": component()})
    project.build().expect(0)
    project.run("gc", "--older-than=0").expect(0)
    assert not [each for each in bases.made() if each["RepoTags"]]
    assert engine.images.get(base)


@pytest.mark.skipif(not has_own_engine(), reason="it prunes, so only on an engine of its own")
def test_gc_removes_our_part_of_buildkits_cache_and_no_other(project, bases):
    if route_of_a_compile() != "buildkit":
        pytest.skip("compiles do not run on this engine's BuildKit")

    # The SDK's `df` also measures images, and fails if a snapshot goes meanwhile.
    listed_by_engine = connection.connect().build_cache

    def records():
        return {each["ID"]: each["Description"] for each in listed_by_engine()}

    base = bases.new("RUN touch /before")
    theirs = records()
    project.write("source/file", "text")
    waits = component("echo now-$((1 + 1)); sleep 600")
    loud = component('yes | head -c 3000000 || cp file "$PREFIX"', path="../source")
    project.recipe(base, components={**STACK, "loud": loud})
    project.build().expect(0)
    project.recipe(base, components={"fails": component("exit 1")})
    project.build().expect(4)

    project.recipe(base, components={"slow": waits})
    process = project.start("build", "app")
    try:
        project.wait_until_logged("slow", "now-2")
        before = records()
        bases.new("RUN touch /meanwhile")
        theirs |= {id: text for id, text in records().items() if id not in before}
    finally:
        process.kill()
    finished(process)
    docker.wait_for(lambda: not any(each["InUse"] for each in listed_by_engine()))

    everything = records()
    assert project.run("gc", "--json").expect(0).json["removed"] == []
    listed = project.run("gc", "--older-than=0", "--dry-run", "--json").expect(0).json["removed"]
    assert sum(each["size"] for each in listed if each["kind"] == "buildkit") > 3_000_000
    assert records() == everything
    project.run("gc", "--older-than=0").expect(0)
    assert records() == theirs
