"""An image's bill of materials, in CycloneDX: its manifest, and the packages that it holds."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs

from packageurl import PackageURL

from imagebuild import __version__, resources
from imagebuild.host.job import Job

MEDIA_TYPE = "application/vnd.cyclonedx+json"

Entry = dict[str, Any]


def job() -> Job:
    """Return the job that lists the packages installed in an image."""
    return Job(resources.script("survey-packages.sh"), timeout=1800, as_root=True)


def render(manifest: Mapping[str, Any], digest: str, survey: Iterable[str], now: str) -> bytes:
    """Return the SBOM as JSON. `survey` is the output of `job` in the image.

    The SBOM names no repository, because the image may be copied to another.
    """
    entries = [_base(manifest["base"])]
    dependencies = []
    for name, component in manifest["components"].items():
        entries.append(_component(name, component))
        needs = [_ref(need) for need in component.get("needs", ())]
        dependencies.append({"ref": _ref(name), "dependsOn": needs})
    entries.extend(_installed(survey))
    entries.extend(_from_pip(manifest))
    by_ref = {entry["bom-ref"]: entry for entry in entries}  # A package may be listed twice.

    image = {"type": "container", "bom-ref": "image", "name": manifest["recipe"], "version": digest}
    if sources := manifest.get("apt_sources"):
        image["properties"] = [
            {"name": "imagebuild:apt_source", "value": f"{each['url']} key:{each['key_sha256']}"}
            for each in sources.values()
        ]
    tool = {"type": "application", "name": "imagebuild", "version": __version__}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, f"{digest} {now}").urn,
        "version": 1,
        "metadata": {"timestamp": now, "tools": {"components": [tool]}, "component": image},
        "components": list(by_ref.values()),
        "dependencies": [{"ref": "image", "dependsOn": list(by_ref)}, *dependencies],
    }
    return (json.dumps(document, indent=2) + "\n").encode()


def source_of(entry: Entry) -> tuple[str, str] | None:
    """Return the name and version of the source package that an entry names, if it names one."""
    if "upstream=" not in entry.get("purl", ""):
        return None
    upstream = parse_qs(entry["purl"].partition("?")[2])["upstream"][0]
    if rpm := re.fullmatch(r"(.+)-([^-]+-[^-]+)\.(?:no)?src\.rpm", upstream):
        return rpm[1], rpm[2]
    name, _, version = upstream.partition("@")
    return name, version or entry["version"]


def _base(base: Mapping[str, Any]) -> Entry:
    return {
        "type": "container",
        "bom-ref": "base",
        "name": base["image"],
        "version": base["digest"],
    }


def _component(name: str, described: Mapping[str, Any]) -> Entry:
    version = described["version"]
    entry: Entry = {"type": "library", "bom-ref": _ref(name), "name": name}
    if version:
        entry["version"] = version
    entry["purl"] = _encoded(PackageURL("generic", name=name, version=version))
    if described.get("sha256"):
        entry["hashes"] = [{"alg": "SHA-256", "content": described["sha256"]}]
    if described.get("commit"):
        entry["pedigree"] = {"commits": [{"uid": described["commit"]}]}
    facts = [(fact, described.get(fact)) for fact in ("prefix", "tag", "branch", "local", "key")]
    if described["from_base"]:
        facts.append(("from_base", "true"))
    for patch in described.get("patches", ()):
        facts.append(("patch", f"{patch['name']} sha256:{patch['sha256']}"))
    entry["properties"] = [
        {"name": f"imagebuild:{fact}", "value": value} for fact, value in facts if value
    ]
    return entry


def _installed(survey: Iterable[str]) -> Iterator[Entry]:
    """Yield an entry for the operating system and for each package in the survey."""
    vendor = "unknown"
    distro = ""
    for line in survey:
        match line.rstrip("\n").split("\t"):
            case ["os", name, version] if name:
                vendor = name
                distro = f"{name}-{version}".rstrip("-")
                yield {
                    "type": "operating-system",
                    "bom-ref": "os",
                    "name": name,
                    "version": version,
                }
            case [("deb" | "rpm") as kind, name, version, arch, *source] if name:
                # Advisories name source packages. dpkg says "bash (5.2-2)" where versions differ.
                upstream = "".join(source).replace(" (", "@").removesuffix(")")
                epoch, _, in_url = version.rpartition(":") if kind == "rpm" else ("", "", version)
                qualifiers = {"arch": arch, "distro": distro, "epoch": epoch, "upstream": upstream}
                yield _package(name, version, PackageURL(kind, vendor, name, in_url, qualifiers))
            case ["pypi", name, version] if name:
                name = re.sub(r"[-_.]+", "-", name).lower()
                yield _package(name, version, PackageURL("pypi", name=name, version=version))


def _from_pip(manifest: Mapping[str, Any]) -> Iterator[Entry]:
    """Yield the Python packages that the lock pins for the image, each with its file's hash."""
    for name, file in manifest.get("pip", {}).get("image", {}).get("installed", {}).items():
        url = PackageURL("pypi", name=name, version=file["version"])
        hashes = [{"alg": "SHA-256", "content": file["sha256"]}]
        yield _package(name, file["version"], url) | {"hashes": hashes}


def _package(name: str, version: str, url: PackageURL) -> Entry:
    purl = _encoded(url)
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _encoded(url: PackageURL) -> str:
    # The library leaves a slash in a version unescaped, and a branch such as release/7.1 has one.
    package, separator, version = url.to_string().partition("@")
    return package + separator + version.replace("/", "%2F")


def _ref(component: str) -> str:
    return f"component:{component}"
