"""`import` writes no value that may be a secret, and still takes ordinary arguments."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.importing.reading import withholding
from imagebuild.text.secrets import without_credentials, without_secrets
from tests.support.importing import imported

BUILD = "cd ucx && ./configure --prefix=/opt/u && make install"
SECRETS = {
    "PUBLISH_API_KEY": "k3y-of-theirs",
    "S3_SECRET_KEY": "wJalr/XUtnFEMI",
    "ARTIFACTORY_CREDS": "builder:letmein",
    "WHATEVER": "opensesame",
    "DOOR": "48151623",
    "SESSION": "0123456789abcdef0123456789abcdef01234567",
    "HOOK": "https://hooks.example/T0/B1/XyZ",
    "DATABASE": "postgres://app:swordfish@db.example/app",
    "MIRROR": "ftp://anna:tr0ub4dor@ftp.example/pub",
    "LOGIN": "ghp_asUser",
    "PIP_INDEX_URL": "https://files.example/Ab3dEf9hIj2kLm4n/acme/simple/",
    "BUNDLE_URL": "https://files.example/Zy8xWv7uTs6rQp5o/a.tar.gz",
    "PRIVATE_REPO": "ghp_abcdefghijklmnopqrstuvwxyz0123456789",
    "ARCHIVE": "ftp://user:p@ss/w0rd@files.example/a.tar.gz",
}


def everything_from(done):
    written = [text.decode() for name, text in done.project.files().items() if name != "Dockerfile"]
    return "".join([*written, done.result.out, done.result.err])


def test_no_given_value_is_written_whatever_its_name(project):
    uses = " ".join(f"${name}" for name in SECRETS)
    dockerfile = f"""
        FROM rocm/dev:7
        ARG {" ".join(SECRETS)}
        RUN before {uses}
        RUN git clone https://$LOGIN@git.example/ucx.git && {BUILD} WITH="{uses}"
        RUN after {uses}
        ENV ALL="{uses}"
        LABEL all="{uses}"
        """
    done = imported(project, dockerfile, *(f"--build-arg={k}={v}" for k, v in SECRETS.items()))
    assert list(done.components) == ["ucx"]
    parts = [*SECRETS.values(), "letmein", "swordfish", "tr0ub4dor", "anna", "w0rd"]
    assert [part for part in parts if part in everything_from(done)] == []
    done.result.expect(0, *(f"{name} holds a secret, or may" for name in SECRETS))


@pytest.mark.parametrize("scheme", ["https", "ftp", "ssh", "git+https", "s3", "socks5"])
def test_a_password_that_the_file_spells_out_in_a_url_is_not_written(project, scheme):
    url = f"{scheme}://me:hunter2@files.example"
    dockerfile = f"""
        FROM rocm/dev:7
        ARG PLACE={url}/a
        ENV OTHER={url}/b
        RUN fetch {url}/c $PLACE
        RUN git clone {url}/ucx.git && {BUILD}
        RUN fetch "{url}/d" https://files.example/e?token=hunter2
        """
    done = imported(project, dockerfile)
    assert "hunter2" not in everything_from(done)
    done.result.expect(0, *(f"Dockerfile:{line}" for line in (2, 3, 4, 5, 6)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("UCX", "1.18.0"),
        ("BUNDLE", "1.117.5-a-77"),
        ("RCCL_BRANCH", "release/rocm-rel-7.1"),
        ("WHICH", "drop/2025-08"),
        ("ANP_COMMIT", "bd9eef7855a25cb18da86a865f9d01099beb67a7"),
        ("GPUS", "gfx942:xnack-;gfx950"),
        ("START", "registry.example:5000/rocm/dev:7@sha256:abc"),
        ("RCCL_REPO", "git@github.com:someone/rccl.git"),
        ("WHERE", "/opt/ucx"),
        ("EXTRA", "--enable-mt --with-rocm=/opt/rocm"),
        ("JOBS", "64"),
        ("NIC", "bnxt"),
    ],
)
def test_ordinary_arguments_are_kept(name, value):
    dockerfile = 'FROM $START\nRUN git checkout ${WHICH} && [ "$NIC" = bnxt ]\n'
    assert withholding.of_given({name: value}, dockerfile) == set()


def test_a_value_that_is_declared_public_is_written(project):
    dockerfile = "FROM b\nARG MODE\nENV MODE=$MODE\n"
    done = imported(project, dockerfile, "--build-arg=MODE=thorough", "--public-arg=MODE")
    assert done.recipe["env"] == {"MODE": "thorough"}


@given(
    st.from_regex(r"[a-z][a-z0-9+]{0,8}", fullmatch=True),
    st.text("abz09:@%!._-", max_size=8),
    st.sampled_from(["", "/", "/path@1", ":21/x"]),
)
def test_no_scheme_keeps_a_password(scheme, password, path):
    text = f"get {scheme}://user:{password}SECRET@host{path} now"
    user = "user@" if scheme.endswith("ssh") else ""
    assert without_secrets(text) == f"get {scheme}://{user}host{path} now"


@pytest.mark.parametrize("url", ["ssh://git@host/a.git", "git@host:a.git", "docker://a:1@sha256:0"])
def test_what_only_looks_like_a_credential_stays(url):
    assert without_credentials(url) == url
