"""The images that a recipe's own Dockerfile names, other than the stack."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from imagebuild.recipe.lint.dockerfile import STACK_ARGUMENT
from imagebuild.text import dockerfile
from imagebuild.text.dockerfile import Instruction

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?([-+])([^}]*))?\})")
_FROM_FLAG = re.compile(r"(?i)--(?:mount=(?:\S*,)?)?from=([^\s,]+)")


@dataclass(frozen=True)
class Mention:
    """A place where an instruction names an image."""

    instruction: Instruction
    typed: str
    image: str
    """What `typed` stands for, with its arguments filled in."""
    platform: str


def mentions(text: str, platform: str) -> Iterator[Mention]:
    """Yield each image of a FROM, a `COPY --from` or a `RUN --mount`."""
    system, architecture = platform.split("/")
    arguments = {STACK_ARGUMENT: "scratch"}
    for side in ("BUILD", "TARGET"):
        arguments |= {f"{side}PLATFORM": platform, f"{side}OS": system, f"{side}ARCH": architecture}
    stages = {stage.name.lower() for stage in dockerfile.stages(text)}
    earlier_stages: set[str] = set()
    for each in dockerfile.instructions(text):
        if each.keyword == "ARG" and not earlier_stages:
            for name, has_default, default in (word.partition("=") for word in each.words):
                if has_default and name != STACK_ARGUMENT:
                    arguments[name] = _filled(default, arguments)
        elif each.keyword == "FROM" and each.words:
            image = _filled(each.words[0], arguments)
            if image != "scratch" and image.lower() not in earlier_stages:
                flags = dict(flag.partition("=")[::2] for flag in each.flags)
                wanted = _filled(flags.get("--platform", platform), arguments)
                yield Mention(each, each.words[0], image, wanted)
            earlier_stages.add(each.words[-1].lower() if len(each.words) == 3 else "")
        else:
            for found in filter(None, map(_FROM_FLAG.match, each.flags)):
                image = _filled(found[1], arguments)
                if not (image.isdigit() or image.lower() in {*stages, "scratch"}):
                    yield Mention(each, found[1], image, platform)


def renamed(text: str, platform: str, names: Mapping[str, str]) -> str:
    """Return the Dockerfile with each image called as `names` says."""
    texts = {each: each.text for each in dockerfile.instructions(text)}
    for mention in mentions(text, platform):
        start = r"^\s*FROM\b(?s:.*?)\s" if mention.instruction.keyword == "FROM" else r"\bfrom="
        place = rf"(?im)({start}){re.escape(mention.typed)}(?![^\s,\\])"
        new = rf"\g<1>{names[mention.image]}"
        texts[mention.instruction] = re.sub(place, new, texts[mention.instruction])
    return "".join(texts.values())


def _filled(typed: str, arguments: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        given = arguments.get(found[1] or found[2], "")
        if found[3] == "+":
            return found[4] if given else ""
        return given or found[4] or ""

    return _VARIABLE.sub(value, re.sub(r"""['"]""", "", typed))
