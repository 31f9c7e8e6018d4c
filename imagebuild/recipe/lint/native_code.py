"""Finding compiler flags that tie a result to the machine that compiles it."""

import re
from collections.abc import Iterator

from imagebuild.errors import Problem
from imagebuild.recipe.stack import Stack

RULE = "native-cpu"

_NATIVE = re.compile(r"(?:-march|-mcpu|target-cpu|--offload-arch)=native\b|(?<!\S)-x[Hh]ost\b")
_COMMENT = re.compile(r"(?m)(^|\s)#.*")
_SEARCHES = (
    r"(?<![\w/.-])s([/|#@,:!%]).*?\1",  # what sed replaces
    r"/[^/\n]*/d\b",  # what sed deletes
    r"\bgrep\b[^;&|)\n]*",
    r"\$\{\w+//?[^/}]*",  # what the shell replaces
)
_SEARCH = re.compile("|".join(_SEARCHES))
"""Text that names such a flag in order to find it or to take it out."""


def problems(stack: Stack) -> Iterator[Problem]:
    """Yield a problem for each value of the recipe that asks for the compiling machine's code."""
    texts: dict[tuple[str, ...], str] = {("env",): " ".join(stack.env.values())}
    if stack.dockerfile:
        texts[("dockerfile",)] = stack.dockerfile.text
    for name, component in stack.components.items():
        spec = component.spec
        values = {"env": " ".join(component.env.values()), "finish": spec.finish}
        if not component.from_base:
            values |= {"args": " ".join(spec.args), "prepare": spec.prepare}
            values |= {"build": spec.build, "install": spec.install}
            values["patches"] = "\n".join(_added_lines(each.content) for each in component.patches)
        texts |= {("components", name, key): text for key, text in values.items() if text}
    for path, text in texts.items():
        if found := _NATIVE.search(_SEARCH.sub(" ", _COMMENT.sub("", text))):
            yield Problem(
                f"{found[0]} compiles for whichever machine builds the image, "
                f"and that code may crash on the cluster [{RULE}]",
                str(stack.document.origin_of(*path)),
                "Name the cluster's processor, as in -march=znver4 or -march=x86-64-v3. "
                f"To override the rule, add `allow: [{RULE}]` to the recipe.",
            )


def _added_lines(patch: bytes) -> str:
    return "\n".join(re.findall(r"(?m)^\+(.*)", patch.decode(errors="replace")))
