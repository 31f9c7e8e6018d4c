import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imagebuild.checks import launch
from imagebuild.errors import UsageError
from imagebuild.host.job import Job
from imagebuild.recipe.catalog_types import Script
from imagebuild.recipe.stack import OwnDockerfile
from imagebuild.steps import own_dockerfile
from imagebuild.text import dockerfile

NO_STAGE = [
    "RUN python3 <<EOF\nfrom os import x\n\n# FROM here\nEOF\n",
    "RUN cat <<-'A' >/a && cat <<\"B\"\n\tFROM a\n\tA\nFROM b\nB\n",
    "COPY <<EOF /Dockerfile\nFROM inner\nEOF\n",
    "RUN python3 -c '\\\nfrom os import x'\n",
    "RUN echo \\  \n# a comment\n\nFROM still the same line\n",
    "RUN echo '<<EOF' $((1<<2)) <<<EOF\n",
    "# FROM commented \\\nENV A=b\n",
]


@given(st.lists(st.sampled_from([*NO_STAGE, "FROM a\n", "  from --platform=x \\\n b AS c\n"])))
def test_only_a_from_instruction_begins_a_stage(parts):
    text = "".join(parts)
    assert len(dockerfile.stages(text)) == sum(part not in NO_STAGE for part in parts)
    expected = "".join(part if part in NO_STAGE else f"{part}ARG NEW\n" for part in parts)
    assert dockerfile.with_first_instruction(text, "ARG NEW") == expected


def test_another_escape_character_is_obeyed():
    text = "# escape=`\nFROM a AS first\nRUN echo `\nFROM b\nRUN dir C:\\\nFROM c\n"
    assert [(s.parent, s.name) for s in dockerfile.stages(text)] == [("a", "first"), ("c", "")]


@pytest.mark.parametrize(
    ("text", "needs_buildkit"),
    [
        ("RUN \\\n  --mount=type=cache,target=/c true", True),
        ("RUN cat <<EOF\nEOF", True),
        ("COPY --chown=1 --from=a /a /a", False),
        ("RUN echo '<<EOF' --mount", False),
    ],
)
def test_buildkit_is_chosen_for_its_own_syntax_only(text, needs_buildkit):
    own = OwnDockerfile(f"ARG STACK\nFROM $STACK\n{text}\n", None)
    assert own_dockerfile.step(own).needs_buildkit == needs_buildkit


@pytest.mark.parametrize(
    "content",
    [b"", b"it's \\x41 %s\n", bytes(range(256)) * 800],
    ids=["empty", "text", "binary"],
)
def test_a_file_reaches_a_fabric_check_byte_for_byte(content):
    job = Job(b'cat "$FILES/a" "$FILES/b"; rm -r "$FILES"', files={"a": content, "b": b"end"})
    script = launch.script(Script(None, "{{ command }}"), job, "image")
    assert shlex.split(script)[0] == "bash"
    done = subprocess.run(["bash"], input=script.encode(), capture_output=True, check=True)
    assert done.stdout == content + b"end"


def test_files_that_cannot_travel_are_refused():
    with pytest.raises(UsageError, match="limit of 256 KiB"):
        launch.script(Script(None, ""), Job(b"", files={"a": bytes(300_000)}), "image")
