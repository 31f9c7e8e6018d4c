"""Taking credentials and other secrets out of text that is shown or stored."""

import re
from collections.abc import Iterable

_SECRET_PARAMETER = re.compile(
    r"(?i)([?&][\w-]{0,40}(?:token|jwt|sig|key|pass|secret|cred|auth|session)[\w-]{0,40}=)[^&\s'\"\\]*"
)


def without_credentials(text: str) -> str:
    """Remove users, passwords, tokens and signatures from the URLs in `text`, of any scheme.

    An ssh URL keeps its user, which is no secret and which it cannot do without.
    """
    text = re.sub(r"(?i)(?<!ssh)(?<!ssh\+git)(://)[^/\s]*@(?!sha256:)", r"\1", text)
    text = re.sub(r"(://[^/\s:@]*):[^/\s]*@(?!sha256:)", r"\1@", text)
    return _SECRET_PARAMETER.sub(r"\1...", text)


def needs_login(address: str) -> bool:
    """Tell whether a URL holds credentials, or is reached over ssh, as `HOST:PATH` is too."""
    is_ssh = re.match(r"[\w+]*ssh[\w+]*://|[^/:]+:(?!//)", address)
    return bool(is_ssh) or address != without_credentials(address)


def without_secrets(text: str) -> str:
    """Remove credentials and whole queries from the URLs in `text`, so it can be shown."""
    return re.sub(r"(\w://[^\s?]*)\?[^\s'\")\\]+", r"\1?...", without_credentials(text))


def starred(line: str, secrets: Iterable[str]) -> str:
    """Return a line of output with stars in the place of each line of the secrets."""
    for part in (part for secret in secrets for part in secret.splitlines() if part.strip()):
        line = line.replace(part, "***")
    return line
