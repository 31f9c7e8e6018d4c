"""Building a Dockerfile of tests/dockerfiles with Docker, and its imported recipe with imagebuild.

Every component has the source in tests/dockerfiles/source, which compiles nothing. It writes its
arguments, folder and variables into what it installs, so that equal files mean equal builds.
"""

import io
import re
import shutil
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

from demo import engine
from tests.support import docker
from tests.support.images import image
from tests.support.importing import built_by_docker, imported
from tests.support.servers import FileServer
from tests.support.sources import Repo, patch

FOLDER = Path(__file__).parents[1] / "dockerfiles"
NAMES = sorted(path.stem for path in FOLDER.glob("*.Dockerfile"))

# The repository, tag, library and programs of each source.
SOURCES = {
    "ucx": ("openucx/ucx", "v1.18.0", "ucp", "ucx_info"),
    "ucc": ("openucx/ucc", "v1.3.0", "ucc", "ucc_info"),
    "openmpi": ("open-mpi/ompi", "v5.0.7", "mpi", "mpirun mpicc"),
    "mpich": ("pmodels/mpich", "v4.3.1", "mpi", "mpirun mpicc"),
    "libfabric": ("ofiwg/libfabric", "v2.1.0", "fabric", "fi_info"),
    "rdma-core": ("linux-rdma/rdma-core", "v56.1", "ibverbs", "ibv_devinfo"),
    "perftest": ("linux-rdma/perftest", "25.01.0", "perftest", "ib_write_bw"),
    "rccl": ("ROCm/rccl", "rocm-7.1.0", "rccl", "rccl_info"),
    "rccl-tests": ("ROCm/rccl-tests", "v1", "verifiable", "all_reduce_perf alltoall_perf"),
    "anp": ("ROCm/amd-anp", "v1.3.0", "rccl-anp", "anp_info"),
    "aws-ofi-nccl": ("ROCm/aws-ofi-rccl", "v1.18.0", "rccl-net", "ofi_info"),
    "rocshmem": ("ROCm/rocm-systems", "therock-7.13", "rocshmem", "rocshmem_info"),
}
BASE = """
FROM {parent}
COPY git /upstream
RUN git config --system url.file:///upstream/.insteadOf https://github.com/ \\
 && mkdir -p /opt/ompi/lib && echo "the base's" > /opt/ompi/lib/libold.so
WORKDIR /workspace
"""
# What every image of ours has, and what a container has of its own.
OURS = re.compile(
    r"/etc/imagebuild|/etc/environment|/etc/(hostname|hosts|resolv.conf)$|/var/cache/ldconfig|.*/\.git(/|$)"
)
PROGRAMS = 'for name in $(ls ${PATH//:/ } 2>/dev/null || true); do type -P "$name" || true; done'


def components_in(name):
    """The stack components that a Dockerfile builds, as its first line lists them."""
    return (FOLDER / f"{name}.Dockerfile").read_text().split("\n")[0].split()[2:]


def _write_source(folder, name):
    _, _, library, programs = SOURCES[name]
    prefix = "/opt/rocm" if name in ("rccl", "anp") else "/usr/local"
    values = {"NAME": name, "LIBRARY": library, "PROGRAMS": programs, "PREFIX": prefix}
    shutil.copytree(FOLDER / "source", folder, dirs_exist_ok=True)
    for file in list(filter(Path.is_file, folder.iterdir())):
        file.write_text(re.sub(r"@([A-Z]+)@", lambda found: values[found[1]], file.read_text()))
    shutil.copy(folder / "autogen.sh", folder / "autogen.pl")
    (folder / "contrib").mkdir()
    (folder / "configure-release").rename(folder / "contrib/configure-release")


def _archive(folder, top):
    def as_released(member):
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        return None if "/.git" in member.name else member

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        tar.add(folder, top, filter=as_released)
    return buffer.getvalue()


class Upstream:
    """The repositories and archives of all sources, and a base that can reach them."""

    def __init__(self, folder, server):
        self.git, self.server = folder / "git", server
        for name, (path, tag, _, _) in SOURCES.items():
            repo = Repo(self.git / path)
            source = repo.folder / ("projects/rocshmem" if name == "rocshmem" else "")
            _write_source(source, name)
            repo.commit(tag=tag)
            release = f"{name}-{tag.lstrip('v')}"
            server.add(f"{release}.tar.gz", _archive(source, release))
            repo.commit({source / "greeting": "newer\n"})
            repo.folder.with_name(f"{repo.folder.name}.git").symlink_to(repo.folder.name)
        (folder / "Dockerfile").write_text(BASE.format(parent=image("importing")))
        self.base = f"imagebuild.local/test-upstream:{server.address.split(':')[1]}"
        engine.build(folder, self.base)


@contextmanager
def upstream(folder):
    with FileServer(folder / "www") as server:
        made = Upstream(folder, server)
        try:
            yield made
        finally:
            docker.client().api.remove_image(made.base)


def write_project(project, name):
    project.write("greeting.patch", patch("greeting", "hello", "patched"))
    return (FOLDER / f"{name}.Dockerfile").read_text()


def assert_same_image(project, bases, upstream, name):
    """Returns the import, once the two images have the same files, variables and programs."""
    base = bases.new(parent=upstream.base)
    setting = ["config", "--file", project.env["GIT_CONFIG_GLOBAL"]]
    setting += [f"url.file://{upstream.git}/.insteadOf", "https://github.com/"]
    subprocess.run(["git", *setting], check=True)
    shutil.copy(upstream.server.folder / "libfabric-2.1.0.tar.gz", project.folder)
    dockerfile = write_project(project, name)
    given = {"BASE": base} | ({"MIRROR": upstream.server.url} if "MIRROR" in dockerfile else {})
    done = imported(project, dockerfile, *(f"--build-arg={k}={v}" for k, v in given.items()))

    # The entries' checks need real libraries. The built-in one runs.
    unchecked = [f"--set={each}.checks=[]" for each in done.components]
    built = project.build(*unchecked).expect(0)
    assert built.built >= set(done.components)
    ours = built.recipe["image"]
    with built_by_docker(project, **given) as theirs:
        files, expected = docker.files(ours), docker.files(theirs)
        config, wanted = (
            docker.client().api.inspect_image(each)["Config"] for each in (ours, theirs)
        )
        assert docker.run(ours, PROGRAMS) == docker.run(theirs, PROGRAMS)

    assert _variables(config) == _variables(wanted)
    for key in ("User", "WorkingDir", "Entrypoint", "Cmd"):
        assert (config.get(key) or None) == (wanted.get(key) or None), key
    differing = {
        path: (_shown(files.get(path)), _shown(expected.get(path)))
        for path in sorted({*files, *expected})
        if files.get(path) != expected.get(path) and not OURS.match(path)
        if path in files or not _is_named_as_left_out(path, done)
    }
    assert not differing, "\n".join(_described(path, *pair) for path, pair in differing.items())
    return done


def _variables(config):
    """Docker leaves a colon where a variable had no earlier value."""
    return {each.rstrip(":").replace("=:", "=") for each in config["Env"]}


def _is_named_as_left_out(path, done):
    """Whether a path is in a source or an archive of which import said that the image lacks it."""
    said = " ".join(done.result.err.split())
    listed = re.findall(r"the image does not get (.+?), from which", said)
    folders = [Path("/workspace", each) for names in listed for each in names.split(" or ")]
    is_installed = "/install/" in path
    return any(map(Path(path).is_relative_to, folders)) and not is_installed


def _shown(file):
    return {repr(file), *file.content.decode(errors="replace").splitlines()} if file else set()


def _described(path, ours, theirs):
    return (
        f"{path}: only ours {sorted(ours - theirs)[:8]}; only Docker's {sorted(theirs - ours)[:8]}"
    )
