"""Rendering a stack as steps: a fragment of Dockerfile each, with the scripts that it runs."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from imagebuild import resources
from imagebuild.pin_types import Pins
from imagebuild.recipe import layout
from imagebuild.recipe.layout import APT, FINAL
from imagebuild.recipe.stack import Component, Stack
from imagebuild.steps import apt, environment
from imagebuild.steps.step import Step
from imagebuild.text.quoting import Code, for_dockerfile, for_shell

BASE_STAGE = "image.base"
BUILDER_STAGE = "image.builder"

Script = Literal["build", "install", "finish"]


@dataclass(frozen=True)
class Piece:
    """Some instructions, with the files and the stages of other steps that they name."""

    text: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)
    imports: Mapping[str, str] = field(default_factory=dict)

    def __add__(self, other: "Piece") -> "Piece":
        files, imports = {**self.files, **other.files}, {**self.imports, **other.imports}
        return Piece(self.text + other.text, files, imports)


def home_of(component: Component) -> str:
    """Where a component's source and scripts lie while it is built."""
    return f"/imagebuild/{component.name}"


def compile_steps(stack: Stack) -> Iterator[Step]:
    return (_compile(stack, each) for each in stack.components.values() if each.build)


def image_steps(stack: Stack, pins: Pins, manifest: bytes, labels: Mapping[str, str]) -> list[Step]:
    """The steps that run in place, each on the one before. The last is the final image."""
    components = layout.in_image_order(stack)
    pieces: dict[str, Piece] = {}
    if packages := apt.of_image(stack):
        copy = copy_scripts("/imagebuild", ["_apt-install.sh", "_guard.sh"])
        words = wrapped(apt.as_words(pins.packages) or packages)
        text = resources.render("apt", copy_scripts=Code(copy.text), apt=words)
        pieces[APT] = Piece(text, copy.files)

    waiting: list[Component] = []
    installs: dict[str, Component] = {}
    for component in components:
        if not component.install:
            waiting.append(component)
            continue
        # In a step of their own, so that a change to an application leaves these layers alone.
        if (layers := _layers(stack, waiting)).text:
            pieces[f"image.before-{component.name}"] = layers
        name = f"{component.name}.install" if component.build else component.name
        pieces[name], installs[name], waiting = _layers(stack, [component]), component, []
    pieces[FINAL] = _layers(stack, waiting, stack.env) + _finish(stack, packages, manifest)

    steps: list[Step] = []
    for name, piece in pieces.items():
        parent = {steps[-1].name: steps[-1].name} if steps else {}
        fragment = f"FROM {next(iter(parent), BASE_STAGE)} AS {name}\n{piece.text}"
        imports = {**parent, **piece.imports}
        own_labels = labels if name == FINAL else {}
        step = Step(name, fragment, piece.files, (name,), imports, labels=own_labels)
        if installed := installs.get(name):
            variables = environment.for_script(stack, installed)
            step = replace(step, script=f"{home_of(installed)}/install.sh", variables=variables)
        steps.append(step)
    return steps


def _compile(stack: Stack, component: Component) -> Step:
    name, needs = component.name, stack.needs_of(component)
    packages = sorted({*component.spec.build_apt, *apt.of_components([component, *needs])})
    helpers = ["_compile.sh", "_run.sh"]
    helpers += ["_claim-prefix.sh"] * bool(component.prefix) + ["_apt-install.sh"] * bool(packages)
    copy = copy_scripts(home_of(component), helpers, _own_files(component, "build"))
    present = _layers(stack, needs)

    variables = {"PREFIX": ""} | environment.for_script(stack, component)
    if layout.compiles_gpu_code(component):
        variables["GPU_TARGETS"] = ";".join(stack.gpu_targets)
    outputs_used = {}
    for need in needs:
        if (
            _keeps_out(need)
            and need.prefix
            and layout.names(component.build, f"{need.variable}_OUT")
        ):
            variables[f"{need.variable}_OUT"] = f"{home_of(need)}/out"
            outputs_used[f"{need.name}.out"] = need.name

    fragment = resources.render(
        "compile",
        name=name,
        home=home_of(component),
        copy_scripts=Code(copy.text),
        apt=wrapped(packages),
        needs=Code(present.text),
        build_outputs=outputs_used,
        has_source=component.source is not None,
        variables=_assigned(variables),
        subdir=component.subdir,
        secrets=component.spec.secrets,
        keeps_out=_keeps_out(component),
        has_prefix=component.prefix is not None,
    )
    outputs = (f"{name}.out",) * _keeps_out(component) + (name,) * bool(component.prefix)
    files, imports = {**copy.files, **present.files}, {**present.imports, **outputs_used}
    script = f"{home_of(component)}/build.sh"
    return Step(
        name,
        fragment,
        files,
        outputs,
        imports,
        component,
        script=script,
        variables=variables,
        needs_buildkit=bool(component.spec.secrets),
    )


def _keeps_out(component: Component) -> bool:
    return bool(component.build) and (component.kind == "system" or component.spec.build_output)


def _layers(
    stack: Stack, components: Sequence[Component], env: Mapping[str, str] | None = None
) -> Piece:
    """Puts `components` into an image, and then sets their variables and `env`."""
    piece = Piece()
    unset: list[Component] = []
    for component in components:
        if component.install:
            piece += _set(environment.changes(stack, unset)) + _install(stack, component)
            unset = []
        elif component.build:
            # Copied root to root, a layer keeps its digest from one image to the next.
            name = component.name
            piece += Piece(f"COPY --from={name} / /\n", imports={name: name})
        unset.append(component)
    return piece + _set([*environment.changes(stack, unset), env or {}])


def _set(changes: Iterable[Mapping[str, str]]) -> Piece:
    return Piece(instruction("ENV", environment.assignments(changes)))


def _install(stack: Stack, component: Component) -> Piece:
    variables = environment.for_script(stack, component)
    return _in_place(component, "install", variables, takes_output=component.build is not None)


def _in_place(
    component: Component, script: Script, variables: Mapping[str, str], *, takes_output: bool
) -> Piece:
    """Run one of a component's scripts on the image itself."""
    name, home = component.name, home_of(component)
    helpers = ["_guard.sh", "_in-place.sh", "_run.sh"]
    copy = copy_scripts(home, helpers, _own_files(component, script))
    text = resources.render(
        "install",
        name=name,
        home=home,
        script=f"{script}.sh",
        copy_scripts=Code(copy.text),
        takes_output=takes_output,
        variables=_assigned(variables),
    )
    return Piece(text, copy.files, {f"{name}.out": name} if takes_output else {})


def _finish(stack: Stack, packages: Iterable[str], manifest: bytes) -> Piece:
    components = layout.in_image_order(stack)
    piece = Piece()
    for component in components:
        if component.spec.finish:
            variables = environment.for_script(stack, component) | environment.options(component)
            piece += _in_place(component, "finish", variables, takes_output=False)

    recorded = {*packages, *(package for each in components for package in each.spec.records)}
    folders = filter(None, (layout.own_prefix(stack, each) for each in reversed(components)))
    variables = {
        "FOLDERS": " ".join(folders),
        "PACKAGES": " ".join(sorted({package.split("=")[0] for package in recorded})),
    }
    copy = copy_scripts("/imagebuild", ["_finish.sh", "_guard.sh"], {"manifest.json": manifest})
    text = resources.render("finish", copy_scripts=Code(copy.text), variables=_assigned(variables))
    return piece + Piece(text, copy.files)


def _own_files(component: Component, which: Script) -> dict[str, bytes]:
    """Give a script and the files that it gets, by their paths in the build context."""
    script = (component.spec.finish if which == "finish" else getattr(component, which)) or ""
    files = {f"{which}.sh": (script.rstrip("\n") + "\n").encode()}
    for file in component.files:
        if layout.gets_file(component, script, file):
            files[file.name] = file.content
    return {f"components/{component.name}/{name}": content for name, content in files.items()}


def copy_scripts(
    folder: str, helpers: Iterable[str], others: Mapping[str, bytes] | None = None
) -> Piece:
    """One COPY for all: on some storage drivers, each instruction costs a walk of the image."""
    files = {f"scripts/{name}": resources.script(name) for name in sorted(helpers)}
    files |= others or {}
    lines = textwrap.wrap(" ".join([*files, f"{folder}/"]), 92, break_on_hyphens=False,
                          break_long_words=False)  # fmt: skip
    return Piece(instruction("COPY", lines), files)


def instruction(keyword: str, lines: Sequence[str]) -> str:
    return f"{keyword} " + " \\\n    ".join(lines) + "\n" if lines else ""


def label(labels: Mapping[str, str]) -> str:
    pairs = [f"{for_dockerfile(name)}={for_dockerfile(text)}" for name, text in labels.items()]
    return instruction("LABEL", pairs)


def wrapped(words: Iterable[str]) -> Code:
    """Shell words, on continuation lines of their own."""
    lines: list[str] = []
    for word in map(for_shell, words):
        if lines and len(lines[-1]) + len(word) < 92:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return Code(" ".join(f"\\\n    {line}" for line in lines))


def _assigned(variables: Mapping[str, str]) -> Code:
    return Code(" \\\n    ".join(f"{name}={for_shell(text)}" for name, text in variables.items()))
