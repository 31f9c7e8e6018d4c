"""A small OCI registry in memory, on loopback."""

import json
import re
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def digest_of(content):
    return f"sha256:{sha256(content).hexdigest()}"


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.blobs = {}
        self.manifests = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def put(self, repository, name, content):
        held = self.manifests.setdefault(repository, {})
        held[name] = held[digest_of(content)] = content
        return digest_of(content)

    def add_image(self, repository, tag, labels):
        config = json.dumps({"config": {"Labels": labels}}, sort_keys=True).encode()
        return self._add(repository, tag, config, [])

    def add_document(self, repository, tag, media_type, text):
        layer = self._blob(media_type, text.encode())
        return self._add(repository, tag, b"{}", [layer], artifactType=media_type)

    def tags(self, repository):
        return sorted(name for name in self.manifests.get(repository, {}) if ":" not in name)

    def document(self, repository, tag):
        """Return a stored document's media types and its text."""
        manifest = json.loads(self.manifests[repository][tag])
        [layer] = manifest["layers"]
        return {
            "manifest type": manifest["mediaType"],
            "artifact type": manifest["artifactType"],
            "config type": manifest["config"]["mediaType"],
            "layer type": layer["mediaType"],
            "text": self.blobs[layer["digest"]].decode(),
        }

    def _add(self, repository, tag, config, layers, **more):
        described = self._blob("application/vnd.oci.image.config.v1+json", config)
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, **more}
        manifest |= {"config": described, "layers": layers}
        return self.put(repository, tag, json.dumps(manifest).encode())

    def _blob(self, media_type, content):
        self.blobs[digest_of(content)] = content
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url, registry = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = re.fullmatch(r"/v2/(.+)/(manifests|blobs|tags)/(.*)", url.path)
        if route is None:
            return self.reply(200 if url.path == "/v2/" else 404)
        repository, kind, name = route.groups()
        if kind == "tags":
            return self.reply(200, json.dumps({"tags": registry.tags(repository)}).encode())
        if self.command == "POST":
            is_mounted = "mount" in parse_qs(url.query)
            return self.reply(201 if is_mounted else 202, Location=f"{url.path}1")
        if self.command == "DELETE":
            return self.reply(204)
        if self.command == "PUT" and kind == "blobs":
            registry.blobs[digest_of(body)] = body
            return self.reply(201)
        if self.command == "PUT":
            registry.put(repository, name, body)
            return self.reply(201)
        held = registry.blobs if kind == "blobs" else registry.manifests.get(repository, {})
        if name not in held:
            return self.reply(404)
        headers = {"Content-Type": MANIFEST, "Docker-Content-Digest": digest_of(held[name])}
        return self.reply(200, held[name], **headers)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
