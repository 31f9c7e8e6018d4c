"""An image's bill of materials, in CycloneDX: its manifest, and the packages that it holds."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from imagebuild import __version__, resources
from imagebuild.host.job import Job

MEDIA_TYPE = "application/vnd.cyclonedx+json"

Entry = dict[str, Any]


def job() -> Job:
    return Job(resources.script("survey-packages.sh"), timeout=1800, as_root=True)


def render(manifest: Mapping[str, Any], digest: str, survey: Iterable[str], now: str) -> bytes:
    """`survey` is what `job` printed in the image. No repository is named: the image may move."""
    stack = manifest["components"]
    found = [_base(manifest["base"]), *(_component(*each) for each in stack.items())]
    listed = {each["bom-ref"]: each for each in (*found, *_installed(survey))}
    needs = (
        {"ref": _ref(name), "dependsOn": [_ref(need) for need in each.get("needs", ())]}
        for name, each in stack.items()
    )
    image = {"type": "container", "bom-ref": "image", "name": manifest["recipe"], "version": digest}
    tool = {"type": "application", "name": "imagebuild", "version": __version__}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, f"{digest} {now}").urn,
        "version": 1,
        "metadata": {"timestamp": now, "tools": {"components": [tool]}, "component": image},
        "components": [*listed.values()],
        "dependencies": [{"ref": "image", "dependsOn": [*listed]}, *needs],
    }
    return (json.dumps(document, indent=2) + "\n").encode()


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
    entry |= {"version": version} if version else {}
    entry["purl"] = _purl(f"generic/{name}", version)
    if described.get("sha256"):
        entry["hashes"] = [{"alg": "SHA-256", "content": described["sha256"]}]
    if described.get("commit"):
        entry["pedigree"] = {"commits": [{"uid": described["commit"]}]}
    facts = [(fact, described.get(fact)) for fact in ("prefix", "tag", "branch", "key")]
    facts.append(("from_base", described["from_base"] and "true"))
    facts += (
        ("patch", "{name} sha256:{sha256}".format_map(p)) for p in described.get("patches", ())
    )
    entry["properties"] = [{"name": f"imagebuild:{n}", "value": text} for n, text in facts if text]
    return entry


def _installed(survey: Iterable[str]) -> Iterator[Entry]:
    vendor, distro = "unknown", ""
    for line in survey:
        match line.rstrip("\n").split("\t"):
            case ["os", name, version] if name:
                vendor, distro = name, f"{name}-{version}".rstrip("-")
                yield {
                    "type": "operating-system",
                    "bom-ref": "os",
                    "name": name,
                    "version": version,
                }
            case [("deb" | "rpm") as kind, name, version, arch]:
                purl = _purl(f"{kind}/{vendor}/{name}", version, arch=arch, distro=distro)
                yield _package(name, version, purl)
            case ["pypi", name, version]:
                name = re.sub(r"[-_.]+", "-", name).lower()
                yield _package(name, version, _purl(f"pypi/{name}", version))


def _package(name: str, version: str, purl: str) -> Entry:
    return {"type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl}


def _purl(path: str, version: str | None, **qualifiers: str) -> str:
    query = "&".join(f"{name}={quote(text, '')}" for name, text in qualifiers.items() if text)
    return (
        f"pkg:{quote(path)}"
        + (f"@{quote(version, ':')}" if version else "")
        + f"?{query}" * bool(query)
    )


def _ref(component: str) -> str:
    return f"component:{component}"
