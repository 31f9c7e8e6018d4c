"""Keeping secrets out of what import writes.

A value from --build-arg is in no file of the project yet, and its name proves nothing. So it is
withheld unless it is plainly no secret.
"""

import re
from collections.abc import Mapping

from imagebuild.importing.reading import variables
from imagebuild.text.secrets import without_credentials

_SUSPECT = re.compile(r"(?i)KEY|TOKEN|SECRET|PASS|PWD|CRED|AUTH|LICEN[CS]E|(^|_)(PAT|PIN|PW)(_|$)")
_SWITCH = re.compile(r"(?i)|\d{1,3}|true|false|yes|no|on|off")
_VERSION = r"([a-z]+-)?v?\d{1,4}(\.\d{1,4})+([-.+_]([a-z]{1,8}\d{0,4}|\d{1,4}))*"
_GPU_TARGET = r"gfx[0-9a-f]{3,4}(:(xnack|sramecc)[+-])*"
_FLAG = r"--(en|dis)able-[a-z\d-]+|--with(out)?-[a-z\d-]+|-D\w+=(ON|OFF)|-O[0-3s]|-g|-j\d*"
_FOLDER = r"/(opt|usr|home|root|tmp|var|srv|workspace)(/[\w.+-]+)*/?"
_PLAIN_WORD = re.compile(f"{_VERSION}|{_GPU_TARGET}|{_FLAG}|({_FLAG})={_FOLDER}|{_FOLDER}")
_LOCATOR = re.compile(r"[\w.+:@/~-]+")
_TOKEN = re.compile(r"(?![0-9a-f]+$)((?=.*\d).{12,}|.{20,})")
"""Matches a long run of letters and digits that is no commit id or digest."""
_NAMES_A_LOCATOR = re.compile(
    r"(?i)(.*_)?(VER(SION)?|TAG|BRANCH|REF|COMMIT|REV(ISION)?|SHA(256)?|RELEASE|IMAGE|REPO(SITORY)?"
    r"|MIRROR|INDEX(_URL)?|PREFIX|ARCH|BUILD_TYPE|CODENAME|DISTRO|BACKEND|CC|CXX|FC)"
)


def of_given(given: Mapping[str, str], dockerfile: str) -> set[str]:
    """Return the names of the build arguments whose values may be secrets."""
    return {name for name, value in given.items() if not _is_plain(name, value, dockerfile)}


def without_passwords(dockerfile: str) -> tuple[str, list[int]]:
    """Take out the credentials that a file spells out in URLs. Also return the lines changed."""
    lines = dockerfile.split("\n")
    cleaned = [re.sub(r"\w[\w+.-]{0,20}://[^\s'\";|]+", _cleaned_url, line) for line in lines]
    numbers = [index + 1 for index, line in enumerate(lines) if line != cleaned[index]]
    return "\n".join(cleaned), numbers


def _cleaned_url(url: re.Match[str]) -> str:
    """Leave a URL alone if each of its secrets comes from a variable."""
    without_variables = re.sub(r"(?<=//)([^/:]*:)?\$[^/]*@|[?&][\w-]+=\$[^&]*", "", url[0])
    is_clean = without_credentials(without_variables) == without_variables
    return url[0] if is_clean else without_credentials(url[0])


def _is_plain(name: str, value: str, dockerfile: str) -> bool:
    if _SUSPECT.search(name):
        return re.fullmatch(r"(?i)|0|1|true|false|v?\d{1,2}(\.\d{1,2}){1,2}", value) is not None
    words = re.split(r"[\s;,]+", value.strip())
    if _SWITCH.fullmatch(value) or all(map(_PLAIN_WORD.fullmatch, words)):
        return True
    if re.search(rf"(?<![\w.-]){re.escape(value)}(?![\w.-])", dockerfile):
        return True  # The project has it already, as when an `if` compares the ARG with it.
    address = without_credentials(value)
    if not _LOCATOR.fullmatch(address) or re.search(r"^[^/]*:[^/]*@(?!sha256:)", address):
        return False
    if any(map(_TOKEN.fullmatch, re.split(r"[\W_]", address))):
        return False
    if address != value and re.search("@(?!sha256:)", address) and not address.startswith("ssh"):
        return False  # A password with a slash in it has been taken out only in part.
    if "://" in address and re.search(r"/(?=[a-z_-]*\d)[\w-]{20,}/", address):
        return False  # Some servers take a token as a part of the path.
    is_source = "://" in address and re.search(r"\.(git|t[gb]z|tar\.\w+|zip)$", address)
    return bool(is_source) or any(
        _locates(each, dockerfile) for each in _carriers(name, dockerfile)
    )


def _carriers(name: str, dockerfile: str) -> list[str]:
    """Return a variable, and each that an ARG or an ENV sets to just its value."""
    pattern = rf"""(?m)^\s*(?:ARG|ENV) +(\w+)[= ]"?\$\{{?{re.escape(name)}\}}?"?\s*$"""
    return [name, *re.findall(pattern, dockerfile)]


def _locates(name: str, dockerfile: str) -> bool:
    """Return whether a variable holds an image, a ref or an address, by its name or its use."""
    if _NAMES_A_LOCATOR.fullmatch(name):
        return True
    text = dockerfile.replace("\\\n", " ")
    commands = re.findall(
        r"(?im)^\s*FROM .*|\bgit (?:-C \S+ )?(?:clone|checkout|switch|reset)[^;&|\n]*", text
    )
    # Not where it is a URL's user or password, or a setting such as an HTTP header.
    words = (
        re.sub(r"//[^/]*@|\?.*", "", word) for each in commands for word in variables.split(each)
    )
    return any(
        name in variables.names_in(word) for word in words if not re.match(r"[\w.\"']+=", word)
    )
