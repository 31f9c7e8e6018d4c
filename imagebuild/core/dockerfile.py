"""Joining fragments into Dockerfiles: one for each step, or one for the whole stack."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath

from imagebuild.core import keys, manifest, resources, steps
from imagebuild.core.quoting import Code, for_dockerfile
from imagebuild.model.lock import Pins
from imagebuild.model.source import (
    Download,
    GitRef,
    LocalPath,
    PrivateFile,
    without_credentials,
)
from imagebuild.model.stack import Component, Stack
from imagebuild.model.step import (
    FINAL,
    INPUTS_LABEL,
    KEY_LABEL,
    MANIFEST_LABEL,
    STEP_LABEL,
    KeyedStep,
    Step,
)

Folder = Mapping[str, bytes | LocalPath]
"""Files by their relative path: their content, or what to copy there."""


@dataclass(frozen=True)
class Start:
    """What a step starts from on one machine. None of it is in a key."""

    base: str
    user: str = ""
    jobs: int | None = None
    stages: Mapping[str, str] = field(default_factory=dict)
    """The image of each stage that another step made."""
    labels: Mapping[str, str] = field(default_factory=dict)


def for_step(keyed: KeyedStep, start: Start) -> str:
    """The step's fragment, behind stages that stand for what other steps made.

    The classic builder runs every stage of a file, needed or not, so each step has its own.
    """
    step = keyed.step
    text = f"FROM {start.base} AS {steps.BUILDER_STAGE if step.component else steps.BASE_STAGE}\n"
    if start.user:
        text += "USER 0\n"
    text += "".join(f"FROM {start.stages[stage]} AS {stage}\n" for stage in step.imports)
    # The host has fetched the source, and it comes straight from the context.
    fragment = re.sub(r"(?m)^COPY --from=\S+\.source ", "COPY ", step.fragment)
    if start.jobs and step.component:
        fragment = fragment.replace("\nRUN PREFIX=", f"\nRUN JOBS={start.jobs} PREFIX=")
    own = {STEP_LABEL: step.name, KEY_LABEL: keyed.key, INPUTS_LABEL: keys.canonical(keyed.inputs)}
    # Each output says what it was made from, and not only the last.
    for output in step.outputs[1:]:
        stage = f"\nFROM scratch AS {output}\n"
        fragment = fragment.replace(stage, _label(own) + stage)
    text += fragment
    if step.name == FINAL and start.user:
        text += f"USER {for_dockerfile(start.user)}\n"
    if step.name == FINAL:  # so that a registry can be asked what an image holds
        own[MANIFEST_LABEL] = json.dumps(
            json.loads(step.files["manifest.json"]), separators=(",", ":")
        )
    return text + _label({**step.labels, **start.labels, **own})


def until_script(keyed: KeyedStep, start: Start) -> tuple[str, str]:
    """As `for_step`, but it ends before the step's script runs. Also gives its last stage."""
    text = for_step(keyed, start)
    text = text[: text.rindex("\nRUN ")] + "\n"
    return text, re.findall(r"(?m)^FROM \S+ AS (\S+)$", text)[-1]


def standalone(stack: Stack, pins: Pins) -> Folder:
    """A folder that plain `docker build` builds: the same fragments, behind stages that fetch."""
    folder: dict[str, bytes | LocalPath] = {}
    sections, private = [], []
    labels = manifest.labels(stack, pins)
    in_place = steps.image_steps(stack, manifest.render(stack, pins, {}), labels)
    for step in (*steps.compile_steps(stack), *in_place):
        folder |= step.files
        text = step.fragment + _label(step.labels)
        if step.component and step.component.source:
            fetch = _Fetch.of(step.component, pins.sources.get(step.name))
            text = fetch.stage(step.component) + text
            folder |= fetch.files(step.component)
            private += [Code(fetch.private)] * bool(fetch.private)
        sections.append((Code(_heading(step)), Code(text)))

    image = stack.base.image
    folder["Dockerfile"] = resources.render(
        "standalone",
        title=Code(": ".join(filter(None, (stack.name, stack.description)))),
        private=private,
        base=f"{image}@{pins.base}" if pins.base and not image.digest else str(image),
        sections=sections,
    ).encode()
    if private:
        folder["private/.gitignore"] = b"*\n!.gitignore\n"
    return folder


@dataclass(frozen=True)
class _Fetch:
    """How _fetch.sh gets one source."""

    arguments: tuple[str, ...]
    given: tuple[str, str] | None = None
    """What to copy in for it: its path in the context, and its name in the stage."""
    private: str = ""
    """What the user has to put in private/."""

    @classmethod
    def of(cls, component: Component, pin: str | None) -> "_Fetch":
        source, name = component.source, component.name
        match source:
            case Download():
                urls = [u for u in (source.url, *source.mirrors) if u == without_credentials(u)]
                if public := [url for url in urls if url.lower().startswith("http")]:
                    return cls(("download", pin or "unpinned", *public))
                given = (f"private/{name}.archive", "archive")
                return cls(("archive", pin or "unpinned"), given, f"{name}.archive (from {source})")
            case PrivateFile():
                file = PurePath(source.name).name
                return cls(("archive", pin or "unpinned"), (f"private/{file}", "archive"), file)
            case GitRef():
                refs = {"tag": "refs/tags/", "branch": "refs/heads/", "commit": ""}
                wanted = pin or refs[source.kind] + source.ref
                if re.match(r"(https?|git)://[^/@]+/", source.url):
                    return cls(("git", source.url, wanted))
                # A path, or a URL that takes credentials: neither can be had inside a build.
                clone = f"git clone --mirror {without_credentials(source.url)} private/{name}.git"
                arguments = ("git", f"{steps.home_of(component)}/git", wanted)
                return cls(arguments, (f"private/{name}.git", "git"), f"{name}.git ({clone})")
            case LocalPath(is_archive=True):
                return cls(("archive", "unpinned"), (f"components/{name}/source", "archive"))
            case _:
                return cls(("directory",), (f"components/{name}/source", "source"))

    def stage(self, component: Component) -> str:
        home = steps.home_of(component)
        given = self.given and [self.given[0].replace("$", r"\$"), f"{home}/{self.given[1]}"]
        return resources.render(
            "source",
            name=component.name,
            home=home,
            copy_scripts=Code(steps.copy_scripts(home, _FETCH_HELPERS).text),
            patches=bool(component.patches),
            given=Code(json.dumps(given)) if given else None,
            subdir=component.subdir,
            arguments=Code(f"{self.arguments[0]} {steps.wrapped(self.arguments[1:])}".strip()),
        )

    def files(self, component: Component) -> Folder:
        own = f"components/{component.name}"
        files: dict[str, bytes | LocalPath] = {**steps.copy_scripts("", _FETCH_HELPERS).files}
        for number, patch in enumerate(component.patches, 1):
            files[f"{own}/patches/{number:03}-{patch.name}"] = patch.content
        if isinstance(component.source, LocalPath):
            files[f"{own}/source"] = component.source
        return files


_FETCH_HELPERS = ("_fetch.sh", "_apt-install.sh")


def _heading(step: Step) -> str:
    if step.component:
        return f"{step.name} {step.component.release or ''}".strip()
    return "the final image" if step.name == FINAL else f"in place: {step.name}"


def _label(labels: Mapping[str, str]) -> str:
    pairs = [f"{for_dockerfile(name)}={for_dockerfile(text)}" for name, text in labels.items()]
    return steps.instruction("LABEL", pairs)
