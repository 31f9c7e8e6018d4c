"""Proxies that make Distribution behave as other registries do. Each says where its rules are from.

They imitate what a release depends on: lists, referrers, media types, immutable tags and deleting.
`mutable` matches the tags that may be overwritten, which by default is all of them.
"""

import base64
import hashlib
import json
import re
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests

from tests.support.registry import Repository
from tests.support.servers import Immutable, Proxy, error

INDEX = "application/vnd.oci.image.index.v1+json"
UNSUPPORTED = 405, {}, error("UNSUPPORTED", "The operation is unsupported.")


class Profile(Immutable):
    """A registry that follows version 1.1 of the distribution specification."""

    has_referrers = True
    largest_page = 1_000_000

    def __init__(self, upstream, mutable=".*", **options):
        super().__init__(upstream, mutable=mutable, **options)
        self.referrers = {}
        """For each repository and subject, the descriptors by digest."""

    def answer(self, request, body):
        url = urlsplit(request.path)
        named = re.fullmatch(r"/v2/(.+)/(tags|referrers|manifests)/([^/]+)", url.path)
        if not named or (self.accounts is not None and not self._may(request)):
            return Proxy.answer(self, request, body)
        path, kind, target = named.groups()
        stored = Repository(self.upstream, path)
        if kind == "tags":
            return self.list_tags(stored, dict(parse_qsl(url.query)))
        if kind == "referrers":
            return self.list_referrers(stored, target)
        if request.command == "PUT":
            return self.refusal_of(stored, json.loads(body)) or self._put(stored, request, body)
        if request.command == "DELETE":
            return self.delete(stored, target, request)
        return super().answer(request, body)

    def list_tags(self, stored, query):
        if not (response := stored.get("tags/list")).ok:
            return response.status_code, {}, response.content
        rest = self.tags_after(response.json()["tags"] or [], query.get("last", ""))
        if rest is None:
            return 404, {}, b""
        size = min(int(query.get("n", self.largest_page)), self.largest_page)
        headers = {}
        if len(rest) > size:
            following = urlencode({"n": size, "last": self.as_last(rest[size - 1])})
            headers["Link"] = f'</v2/{stored.path}/tags/list?{following}>; rel="next"'
        return 200, headers, json.dumps({"name": stored.path, "tags": rest[:size]}).encode()

    def tags_after(self, tags, last):
        return sorted(tag for tag in tags if tag > last)

    def as_last(self, tag):
        return tag

    def list_referrers(self, stored, digest):
        if not self.has_referrers:
            return 404, {}, error("MANIFEST_UNKNOWN", "manifest unknown")
        listed = [*self.referrers.get((stored.path, digest), {}).values()]
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": listed}
        return 200, {"Content-Type": INDEX}, json.dumps(index).encode()

    def refusal_of(self, stored, manifest):
        """Return the answer to a manifest that the registry does not take, or None."""

    def delete(self, stored, target, request):
        if ":" not in target and re.fullmatch(self.mutable, target):
            return _untag(stored, target)
        answer = super().answer(request, b"")
        for (path, _), listed in self.referrers.items():
            if path == stored.path and answer[0] == 202:
                listed.pop(target, None)
        return answer

    def _put(self, stored, request, body):
        status, headers, content = super().answer(request, body)
        manifest = json.loads(body)
        if status == 201 and self.has_referrers and "subject" in manifest:
            subject, own = manifest["subject"]["digest"], headers["Docker-Content-Digest"]
            told = {k: v for k, v in manifest.items() if k.endswith(("Type", "annotations"))}
            descriptor = {**told, "digest": own, "size": len(body)}
            self.referrers.setdefault((stored.path, subject), {})[own] = descriptor
            headers["OCI-Subject"] = subject
        return status, headers, content


class Ecr(Profile):
    """Amazon ECR.

    - A page has at most 1,000 tags, and a larger `n` is refused:
      https://github.com/google/go-containerregistry/issues/681
    - The tags are in no order, and `last` is a token:
      https://github.com/deitch/docker_registry2/issues/34
    - It has referrers, and deletes a manifest by digest. Deleting a tag is not described there:
      https://docs.aws.amazon.com/AmazonECR/latest/userguide/image-artifact-delete.html
    - An image may have 100 referrers. This is assumed: no page that says so was at hand, and the
      wording of the refusal is made up.
    """

    most_referrers = 100
    largest_page = 1000

    def list_tags(self, stored, query):
        if int(query.get("n", 100)) > 1000:
            return 405, {}, error("UNSUPPORTED", "Invalid parameter at 'maxResults'")
        return super().list_tags(stored, {"n": 100, **query})

    def tags_after(self, tags, last):
        shuffled = sorted(tags, key=self.as_last)
        return [tag for tag in shuffled if self.as_last(tag) > last]

    def as_last(self, tag):
        return base64.b64encode(hashlib.sha256(tag.encode()).digest()).decode()

    def refusal_of(self, stored, manifest):
        subject = manifest.get("subject", {}).get("digest")
        if len(self.referrers.get((stored.path, subject), ())) >= self.most_referrers:
            return 403, {}, error("DENIED", "the image has too many referrers")
        return None


class GitLab(Profile):
    """GitLab's registry with its database, as read in github.com/tigrisdata/container-registry.

    - It refuses a media type that is not on its list: docs/supported-media-types.md. These are
      the entries that an image, imagebuild or cosign 2 could need.
    - That goes for `artifactType` too: https://gitlab.com/gitlab-org/container-registry/-/issues/1679
    - It deletes tags and manifests, but no manifest at all once a project protects any tag:
      registry/handlers/manifests.go
    """

    has_referrers = False
    media_types = re.compile(
        r"application/(json|octet-stream|vnd\.(oci|docker)\.(image|container|distribution)\..+"
        r"|vnd\.(oci\.empty\.v1|cyclonedx|in-toto|dsse\.envelope\.v1)\+json|vnd\.dev\.cosign\..+)"
    )

    def refusal_of(self, stored, manifest):
        parts = [manifest, manifest.get("config", {}), *manifest.get("layers", ())]
        for used in (manifest.get("artifactType"), *(each.get("mediaType") for each in parts)):
            if used and not self.media_types.fullmatch(used):
                problem = {"code": "MANIFEST_INVALID", "message": "manifest invalid"}
                problem["detail"] = f"unknown media type: {used}"
                return 400, {}, json.dumps({"errors": [problem]}).encode()
        return None

    def delete(self, stored, target, request):
        if ":" in target and self.mutable != ".*":
            return 401, {}, error("PROTECTED_MANIFEST", "the project has protected tags")
        return super().delete(stored, target, request)


class Harbor(Profile):
    """Harbor, as read in src/server of github.com/goharbor/harbor.

    - It has referrers: registry/route.go
    - Its tags are sorted, and a page may start after any name: registry/util/util.go
    - It answers 412 to any write of an immutable tag that exists: middleware/immutable/pushmf.go
    - It deletes only by digest: registry/manifest.go
    """

    def __init__(self, upstream, **options):
        super().__init__(upstream, like="harbor", **options)

    def delete(self, stored, target, request):
        if ":" not in target:
            return 400, {}, error("UNSUPPORTED", f"unsupported digest {target}")
        return super().delete(stored, target, request)


class Quay(Profile):
    """Quay, as read in github.com/quay/quay.

    - A page has at most 100 tags: endpoints/v2/__init__.py
    - It keeps each page for 120 s, and an image's referrers for 60 s: data/cache/cache_key.py, and
      data/registry_model/registry_oci_model.py
    - It deletes tags and manifests: endpoints/v2/manifest.py
    """

    largest_page = 100

    def __init__(self, upstream, **options):
        super().__init__(upstream, **options)
        self.cache = {}
        """Clear it to let the time pass."""

    def list_tags(self, stored, query):
        size = min(int(query.get("n", self.largest_page)), self.largest_page)
        key = (stored.path, query.get("last"), size)
        return self._cached(key, 120, super().list_tags, stored, query)

    def list_referrers(self, stored, digest):
        return self._cached((stored.path, digest), 60, super().list_referrers, stored, digest)

    def _cached(self, key, seconds, load, *arguments):
        expiry, answer = self.cache.get(key, (0, None))
        if expiry < time.monotonic():
            answer = load(*arguments)
            self.cache[key] = time.monotonic() + seconds, answer
        return answer


class Zot(Profile):
    """zot, as read in pkg/api/routes.go of github.com/project-zot/zot.

    - Its tags are sorted, but it answers an empty 404 if `last` is no tag.
    - It has referrers, and deletes tags and manifests.
    """

    def tags_after(self, tags, last):
        return super().tags_after(tags, last) if last in ("", *tags) else None


class Ghcr(Profile):
    """GitHub's registry.

    - It has no referrers: https://github.com/NVIDIA/aicr/issues/1957
    - It deletes nothing: https://github.com/podman-container-tools/skopeo/issues/1880
    """

    has_referrers = False

    def delete(self, stored, target, request):
        return UNSUPPORTED


PROFILES = {"ecr": Ecr, "gitlab": GitLab, "harbor": Harbor, "quay": Quay, "zot": Zot, "ghcr": Ghcr}


def _untag(stored, tag):
    """Distribution 2 deletes only a manifest with all its tags, so the others are put back."""
    manifest = stored.get(f"manifests/{tag}")
    if not manifest.ok:
        return 404, {}, manifest.content
    digest = manifest.headers["Docker-Content-Digest"]
    others = [each for each, named in stored.digests().items() if named == digest and each != tag]
    stored.delete(f"manifests/{digest}")
    for target in (digest, *others):
        url = f"http://{stored.address}/v2/{stored.path}/manifests/{target}"
        headers = {"Content-Type": manifest.headers["Content-Type"]}
        requests.put(url, manifest.content, headers=headers).raise_for_status()
    return 202, {}, b""
