"""Taking images apart and putting them together through the engine, without a builder."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from imagebuild.engine import stream_events, tar_stream
from imagebuild.engine.connection import Client
from imagebuild.engine.types import OnlyUnpacked
from imagebuild.errors import EngineError
from imagebuild.oci.image_config import ImageConfig
from imagebuild.oci.layers import Layer

# The engine's description of an image also has keys that only a container uses.
_SETTINGS = (
    *("User", "Env", "Entrypoint", "Cmd", "WorkingDir", "Labels", "Volumes", "ExposedPorts"),
    *("StopSignal", "Healthcheck", "Shell", "ArgsEscaped"),
)
_ONLY_A_SETTING = re.compile(
    r"(.*#\(nop\) +)?"
    r"(ARG|CMD|ENTRYPOINT|ENV|EXPOSE|HEALTHCHECK|LABEL|MAINTAINER|SHELL|STOPSIGNAL|USER|VOLUME) "
)


def config_of(client: Client, image: str) -> ImageConfig:
    """Return the configuration of a local image."""
    found = _whole(client, image)
    with client.doing(f"inspect {image}"):
        history = client.history(image)
    platform = {
        key.lower(): found[key] for key in ("Os", "Architecture", "Variant") if found.get(key)
    }
    config = found.get("Config") or {}
    settings = {key: config[key] for key in _SETTINGS if config.get(key)}
    layers = layers_of(client, found["Id"])
    return ImageConfig(platform, settings, layers, tuple(_history(history, len(layers))))


def layers_of(client: Client, image: str) -> tuple[str, ...]:
    """Return the digests of a local image's layers, the lowest first."""
    return tuple(_whole(client, image)["RootFS"].get("Layers") or ())


def save_layers(client: Client, image: str, folder: Path) -> list[Layer]:
    """Write every layer of an image into a new folder, and return them, the lowest first."""
    folder.mkdir()
    paths: dict[str, Path] = {}
    with (
        client.doing(f"save {image}"),
        client.download("/images/{0}/get", image) as chunks,
        tar_stream.opened(chunks) as tar,
    ):
        for member in tar:
            client.require_running()
            if member.isreg() and (content := tar.extractfile(member)):
                paths[member.name] = folder / str(len(paths))
                with paths[member.name].open("wb") as file:
                    shutil.copyfileobj(content, file, 1 << 20)
    [manifest] = json.loads(paths["manifest.json"].read_bytes())
    if not paths.keys() >= {manifest["Config"], *manifest["Layers"]}:
        raise OnlyUnpacked(f"the Docker engine cannot save all the layers of {image}")
    digests = json.loads(paths[manifest["Config"]].read_bytes())["rootfs"]["diff_ids"]
    pairs = zip(manifest["Layers"], digests, strict=True)
    return [Layer(paths[name], digest) for name, digest in pairs]


def load(client: Client, config: ImageConfig, layers: Sequence[Layer], name: str) -> None:
    """Create an image. `layers` must hold those of its layers that the engine does not have.

    The classic image store opens a layer's file only if it lacks that layer on the same parents.
    """
    files = {_file_name(layer.digest): layer.path for layer in layers}
    manifest = {
        "Config": "config.json",
        "RepoTags": [name],
        "Layers": [_file_name(digest) for digest in config.layers],
    }
    documents = {"config.json": config.render(), "manifest.json": json.dumps([manifest]).encode()}
    load_archive(client, documents, files, name)


def load_archive(
    client: Client, documents: Mapping[str, bytes], files: Mapping[str, Path], name: str
) -> None:
    """Load an archive of these documents and files, which holds the image `name`."""
    with client.doing(f"load {name}"):
        for event in client.load_image(tar_stream.pack(documents, files.items()), quiet=True):
            message, kind = stream_events.error(event), EngineError
            # The containerd store only mentions this, and keeps the image under its name.
            if (said := event.get("stream", "").strip()).startswith("Error unpacking"):
                client.remove_image(name)
                message, kind = said, OnlyUnpacked if said.endswith("not found") else EngineError
            if message:
                message = f"the Docker engine could not load {name}: {message}"
                raise kind(message, remedy=client.remedy_for(message))
        client.name_image(name, name)  # Only this makes the engine note the time, which gc reads.


def _whole(client: Client, image: str) -> Any:
    with client.doing(f"inspect {image}"):
        found = client.inspect_once(image)
    if not found.get("Os"):  # It would be taken for an image with no layers.
        raise OnlyUnpacked(f"the Docker engine lacks a part of {image}, and cannot describe it")
    return found


def _file_name(digest: str) -> str:
    return f"{digest.removeprefix('sha256:')}.tar"


def _history(newest_first: Sequence[Mapping[str, Any]], layers: int) -> Iterator[dict[str, object]]:
    """Yield the entries of a configuration's history, from what the engine shows of it.

    The engine does not say which entries made a layer. One with a size did, and the empty layers
    that remain go to the first entries that could have made one.
    """
    empty_layers = layers - sum(entry["Size"] > 0 for entry in newest_first)
    for entry in reversed(newest_first):
        created = datetime.fromtimestamp(max(entry["Created"], 0), UTC)
        described: dict[str, object] = {
            "created": created.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "created_by": entry["CreatedBy"],
        }
        if entry.get("Comment"):
            described["comment"] = entry["Comment"]
        if entry["Size"] <= 0:
            if empty_layers > 0 and not _ONLY_A_SETTING.match(entry["CreatedBy"]):
                empty_layers -= 1
            else:
                described["empty_layer"] = True
        yield described
    for _ in range(empty_layers):
        yield {}
