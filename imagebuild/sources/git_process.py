"""Running git with all of the user's settings, with only their access settings, or with none."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from imagebuild.errors import SourceError
from imagebuild.host.retrying import Transient
from imagebuild.text.secrets import without_secrets

_NETWORK_FAULT = re.compile(
    r"Could not resolve|Failed to connect|Couldn't connect|Connection (reset|refused|timed out)"
    r"|timed out|early EOF|RPC failed|unexpected disconnect|Empty reply|error: (408|429|50[0234])"
)
_SETTINGS = (
    "core.autocrlf=false",
    "core.eol=lf",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "init.templateDir=",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
)
# Git sets these when imagebuild runs from a hook. They would point at the wrong repository.
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
)

# These say how a server is reached and trusted. None of them can change a checkout's bytes.
_ACCESS_SETTING = re.compile(
    r"(credential|http|url|ssh)\..*|core\.(askpass|sshcommand|gitproxy)|protocol\.(.*\.)?allow"
    r"|remote\.origin\.proxy.*|lfs\.(url|customtransfer\..*|(.*\.)?(access|standalone.*))"
)
_ACCESS_VARIABLE = re.compile(
    r"GIT_(ASKPASS|SSH.*|SSL_.*|PROXY_.*|HTTP_.*|ALLOW_PROTOCOL|EXEC_PATH"
    r"|USER(NAME)?|.*(TOKEN|PASSWORD|PASS))"  # Credential helpers often read such names.
)
# Git reads the first two files from the user's home even when no setting names them.
_NEUTRAL_SETTINGS = (
    ("core.attributesFile", os.devnull),
    ("core.excludesFile", os.devnull),
    ("core.symlinks", "true"),
)
_OLDEST_VERSION = (2, 32)
"""The first version of git that can be told to ignore the user's configuration."""


@dataclass(frozen=True)
class Git:
    """The git program, with the environment that it runs in."""

    env: Mapping[str, str]

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def run(
        self,
        *arguments: str,
        cwd: Path | None = None,
        timeout: float | None = None,
        stdin: bytes = b"",
    ) -> bytes:
        """Return git's output. Raise SourceError, or Transient for a network fault."""
        settings = (word for each in _SETTINGS for word in ("-c", each))
        try:
            done = subprocess.run(
                ["git", *settings, *arguments],
                cwd=cwd,
                env=self.env,
                input=stdin,
                capture_output=True,
                timeout=timeout,
                umask=0o022,
            )
        except FileNotFoundError:
            raise SourceError("git is not installed", remedy="Install it.") from None
        except subprocess.TimeoutExpired:
            raise Transient(SourceError("git timed out waiting for the server")) from None
        if done.returncode:
            raise _failure(done.stderr)
        return done.stdout

    def text(self, *arguments: str, cwd: Path | None = None) -> str:
        """Return git's output as text, without the white space around it."""
        return os.fsdecode(self.run(*arguments, cwd=cwd).strip())


def as_configured() -> Git:
    """Return git with all of the user's settings, for work in the user's own repository."""
    env = {name: text for name, text in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    return Git(env | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"})


def neutral() -> Git:
    """Return git with none of the user's settings, for work that reaches no server."""
    _require_recent()
    env = {
        name: text
        for name, text in os.environ.items()
        if not name.startswith("GIT_") or _ACCESS_VARIABLE.fullmatch(name)
    }
    env |= {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
    return Git(env | _as_variables([]))


@contextmanager
def with_access(repository: Path | None = None) -> Iterator[Git]:
    """Yield git with only the user's credentials, proxies, TLS settings and URL rewrites.

    The user's conditional includes are evaluated for `repository`, or for the current directory.
    """
    env = {name: text for name, text in as_configured().env.items() if name != "GIT_CONFIG"}
    listed = os.fsdecode(Git(env).run("config", "--list", "--null", cwd=repository))
    settings = []
    for entry in filter(None, listed.split("\0")):
        name, has_value, value = entry.partition("\n")
        settings.append((name, value if has_value else "true"))

    access = [(name, value) for name, value in settings if _ACCESS_SETTING.fullmatch(name)]
    with tempfile.NamedTemporaryFile("w", errors="surrogateescape") as file:
        # The git that serves a local repository reads no settings from variables.
        for name, value in settings:
            if name == "safe.directory":
                file.write(f"[safe]\ndirectory = {json.dumps(value, ensure_ascii=False)}\n")
        file.flush()
        yield neutral().with_variables(GIT_CONFIG_GLOBAL=file.name, **_as_variables(access))


def _require_recent() -> None:
    """Raise SourceError if git is too old to keep the user's settings out of a checkout."""
    found = re.search(r"(\d+)\.(\d+)", as_configured().text("version"))
    if found and (int(found[1]), int(found[2])) < _OLDEST_VERSION:
        raise SourceError(
            f"git {found[0]} cannot keep your own git settings out of a checkout",
            remedy="Install git {}.{} or newer.".format(*_OLDEST_VERSION),
        )


def _as_variables(access: list[tuple[str, str]]) -> dict[str, str]:
    """Turn settings into variables, so that no secret is in a file or on a command line."""
    settings = [*access, *_NEUTRAL_SETTINGS]
    variables = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (name, value) in enumerate(settings):
        variables[f"GIT_CONFIG_KEY_{number}"] = name
        variables[f"GIT_CONFIG_VALUE_{number}"] = value
    return variables


def _failure(stderr: bytes) -> SourceError | Transient:
    """Return the exception for a failed git command: Transient for a network fault."""
    lines = without_secrets(stderr.decode(errors="replace")).strip().splitlines()
    reason = next((line for line in lines if line.startswith(("fatal", "error"))), "it failed")
    details = lines[:12] if len(lines) > 1 else []
    error = SourceError(f"git: {reason.split(': ', 1)[-1]}", details=details)
    return Transient(error) if _NETWORK_FAULT.search("\n".join(lines)) else error
