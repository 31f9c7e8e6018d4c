"""A minimal Debian image, made with nothing but Python and a Docker engine.

mmdebstrap would need a Debian host and root. Here the essential packages are unpacked into a
build context, and their own dpkg then installs them properly inside the engine.
"""

import hashlib
import io
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests
from debian import deb822, debfile

from demo import engine

SUITE = "trixie"
IMAGE = f"imagebuild.local/debian:{SUITE}"
ROCM_IMAGE = f"imagebuild.local/debian-rocm-base:{SUITE}"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
RECIPE = Path(__file__).with_name("debian-base")


def ensure_image() -> str:
    """The name of a minimal Debian image in the engine, made or pulled if it is not there."""
    if engine.has(IMAGE):
        return IMAGE
    if mirror := configured_mirror():
        print(f"Bootstrapping {IMAGE}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as context:
            shutil.copytree(RECIPE, context, dirs_exist_ok=True)
            _download_system(mirror, Path(context))
            engine.build(Path(context), IMAGE, MIRROR=mirror, SUITE=SUITE)
    elif not engine.pull_as(f"debian:{SUITE}-slim", IMAGE):
        raise SystemExit(
            "This host names no Debian mirror, and Debian's image could not be pulled.\n"
            "Set DEBIAN_MIRROR to the URL of a mirror (the folder that holds dists/ and pool/)."
        )
    return IMAGE


def configured_mirror(apt: Path = Path("/etc/apt")) -> str | None:
    """`DEBIAN_MIRROR`, or else the first of this host's apt sources that serves the suite."""
    if chosen := os.environ.get("DEBIAN_MIRROR"):
        return chosen.rstrip("/")
    files = [apt / "sources.list", *sorted(apt.glob("sources.list.d/*")), *apt.glob("mirrors/*")]
    return mirror_among("\n".join(file.read_text() for file in files if file.is_file()))


def mirror_among(apt_sources: str) -> str | None:
    """The first URL in apt's configuration that is Debian's main archive."""
    lines = (line for line in apt_sources.splitlines() if not line.lstrip().startswith("#"))
    for url in dict.fromkeys(word.rstrip("/") for line in lines for word in line.split()):
        if url.startswith(("http://", "https://")) and url.endswith("/debian"):
            try:
                release = deb822.Release(download(f"{url}/dists/{SUITE}/InRelease"))
            except requests.RequestException:
                continue
            if release.get("Origin") == "Debian":
                return url
    return None


def download(url: str, sha256: str | None = None) -> bytes:
    with requests.Session() as session:
        retries = requests.adapters.Retry(4, backoff_factor=1, status_forcelist=(500, 502, 503))
        session.mount(url, requests.adapters.HTTPAdapter(max_retries=retries))
        response = session.get(url, timeout=60)
    response.raise_for_status()
    if sha256 and hashlib.sha256(response.content).hexdigest() != sha256:
        raise SystemExit(f"{url} does not have the checksum that Debian's index gives.")
    return response.content


def _download_system(mirror: str, context: Path) -> None:
    """Leaves the packages in `debs/`, and their files in `unpacked.tar`."""
    packages = list(_minimal_system(_package_index(mirror)))
    (context / "debs").mkdir()
    with ThreadPoolExecutor(4) as pool, tarfile.open(context / "unpacked.tar", "w") as unpacked:
        bodies = pool.map(lambda p: download(f"{mirror}/{p['Filename']}", p["SHA256"]), packages)
        for package, body in zip(packages, bodies, strict=True):
            (context / "debs" / f"{package['Package']}.deb").write_bytes(body)
            files = debfile.DebFile(fileobj=io.BytesIO(body)).data.tgz()
            for member in files:
                unpacked.addfile(member, files.extractfile(member) if member.isreg() else None)


def _package_index(mirror: str) -> dict[str, deb822.Packages]:
    name = f"main/binary-{engine.architecture()}/Packages.xz"
    release = deb822.Release(_verified(download(f"{mirror}/dists/{SUITE}/InRelease")))
    sha256 = next(entry["sha256"] for entry in release["SHA256"] if entry["name"] == name)
    text = lzma.decompress(download(f"{mirror}/dists/{SUITE}/{name}", sha256)).decode()
    # Parsing all 70,000 entries takes half a minute, and the system is among these few.
    wanted = ("Priority: required", "Priority: important", "Essential: yes", "Section: libs",
              "Package: sqv\n", "Package: openssl-provider")  # fmt: skip
    entries = (entry for entry in text.split("\n\n") if any(mark in entry for mark in wanted))
    return {package["Package"]: package for package in map(deb822.Packages, entries)}


def _verified(in_release: bytes) -> bytes:
    if not (KEYRING.exists() and shutil.which("gpgv")):
        print("No gpgv or Debian keyring here: the mirror is trusted as it is.", file=sys.stderr)
        return in_release
    command = ["gpgv", "--status-fd=2", f"--keyring={KEYRING}", "--output=-"]
    result = subprocess.run(command, input=in_release, capture_output=True, check=False)
    # One good signature is enough, as it is for apt: an older keyring lacks the newest key.
    if b"[GNUPG:] GOODSIG" not in result.stderr:
        raise SystemExit(f"The mirror's index is not signed by a key in {KEYRING}.")
    return result.stdout


def _minimal_system(index: dict[str, deb822.Packages]) -> Iterator[deb822.Packages]:
    """The essential packages and apt, with all that they depend on."""
    queue = [name for name, package in index.items() if package.get("Essential") == "yes"]
    queue += ["apt", "mawk"]
    for name in queue:
        yield index[name]
        relations = index[name].relations
        for choices in (*(relations["pre-depends"] or ()), *(relations["depends"] or ())):
            known = [choice["name"] for choice in choices if choice["name"] in index]
            if known and not set(known) & set(queue):
                queue.append(known[0])


if __name__ == "__main__":
    ensure_image()
