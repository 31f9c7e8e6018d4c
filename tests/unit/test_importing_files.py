"""How `import` reads a Dockerfile, and what it will and will not write."""

import re
import subprocess
from dataclasses import asdict

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import imagebuild
from imagebuild.importing.reading import shell, variables
from imagebuild.importing.writing import document
from tests.support.importing import imported
from tests.support.project import ROOT
from tests.support.python_api import inside

QUICK = settings(max_examples=60, derandomize=True, database=None, deadline=None)
CLONE = "git clone -b ${REF:-v1.1.0} https://github.com/openucx/ucx"
BUILD = "cd ucx && ./configure --prefix=/opt/u && make install"


@pytest.mark.parametrize(
    ("lines", "given_args", "ref"),
    [
        ("ARG REF=v1.2.0\nFROM b", [], "v1.1.0"),
        ("ARG REF=v1.2.0\nFROM b\nARG REF", [], "v1.2.0"),
        ("FROM b\nARG REF=v1.2.0", ["REF=v1.3.0"], "v1.3.0"),
        ("FROM b\nARG REF\nENV REF v1.4.0", ["REF=v1.3.0"], "v1.4.0"),
        ('from b\narg FULL="1.5.0-rc1" REF=v${FULL%-*}', [], "v1.5.0"),
        ("FROM b AS one\nENV A=v1.6.0\nFROM one\nENV A=other REF=$A", [], "v1.6.0"),
    ],
)
def test_args_and_env_have_dockers_scopes(project, lines, given_args, ref):
    arguments = [f"--build-arg={each}" for each in given_args]
    done = imported(project, f"{lines}\nRUN {CLONE} && {BUILD}\n", *arguments)
    assert done.components == {"ucx": ref}


def test_heredocs_in_a_file_from_windows(project):
    text = f"""# syntax=docker/dockerfile:1
FROM rocm/dev:7
RUN <<-EOF
\tset -e
\t{CLONE}
\t{BUILD}
\tcat > /etc/motd <<'NOTE'
\tRUN git clone https://github.com/ROCm/rccl
\tNOTE
\tEOF
COPY <<FIRST /etc/first
FROM nothing
FIRST
"""
    done = imported(project, text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert (done.components, done.result.json["kept"]) == ({"ucx": "v1.1.0"}, [7, 8, 9, 11, 12])
    assert "COPY <<FIRST /etc/first\nFROM nothing\nFIRST\n" in done.rest
    assert "cat > /etc/motd <<'NOTE'\\nRUN git clone" in done.rest


def test_secrets_reach_no_file_and_no_output(project):
    dockerfile = f"""
        FROM rocm/dev:7
        ARG GH_TOKEN
        ARG DB_PASSWORD=hunter2
        ARG INDEX
        RUN git clone -b v1.18.0 https://me:$GH_TOKEN@git.example/ucx.git && {BUILD}
        RUN log-in $GH_TOKEN $DB_PASSWORD $INDEX
        ENV COPIED=$GH_TOKEN
        LABEL copied=$DB_PASSWORD
        """
    arguments = ["--build-arg=GH_TOKEN=ghp_abc", "--build-arg=INDEX=https://me:pa55@pypi.example/"]
    done = imported(project, dockerfile, *arguments)
    assert done.component("ucx")["git"] == "https://git.example/ucx.git"
    written = [text.decode() for name, text in project.files().items() if name != "Dockerfile"]
    everything = "".join([*written, done.result.out, done.result.err])
    assert [word for word in ("ghp_abc", "hunter2", "pa55") if word in everything] == []
    done.result.expect(0, "GH_TOKEN holds a secret", "DB_PASSWORD holds", "INDEX holds")


def test_nothing_from_the_file_is_run(project):
    imported(project, "FROM b\nARG A=$(touch one)\nENV B=`touch two`\nRUN cd $(touch three)\n")
    assert sorted(project.files()) == ["Dockerfile", "recipes/app.yaml", "recipes/app/Dockerfile"]


@pytest.mark.parametrize("existing", ["app.yaml", "app.yml", "app/Dockerfile"])
def test_no_file_is_replaced_without_force(project, existing):
    project.write("Dockerfile", "FROM b\nRUN work\n")
    project.write(f"recipes/{existing}", "mine")
    before = project.files()
    project.run("import", "Dockerfile", "--name=app").expect(2, "is there already", "--force")
    assert project.files() == before
    project.run("import", "Dockerfile", "--name=app", "--force").expect(0)
    assert project.read(f"recipes/{existing}") != "mine"


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("# nothing\n", [], "has no FROM"),
        ("ARG BASE\nFROM $BASE\n", [], "--build-arg BASE=VALUE"),
        ("FROM b\nRUN a\n  && b\n", [], "Dockerfile:3"),
        ("RUN a\nFROM b\n", [], "before any FROM"),
        ("FROM b AS final\n", ["--target=finale"], "final"),
        ("FROM b\n", ["--name=../x"], "cannot be called"),
        ("FROM b\n", ["--build-arg==1"], "NAME=VALUE"),
        ("FROM b\n" + "USER a\n" * 2001, [], "limit of 2000"),
        ("FROM b\nENV A=a\n" + "ENV A=$A$A\n" * 60, [], "longer than 128 KiB"),
        ("FROM b\0\n", [], "not text"),
    ],
    ids=range(10),
)
def test_bad_input_is_refused_and_nothing_is_written(project, text, arguments, words):
    project.write("Dockerfile", text)
    project.run("import", "Dockerfile", "--name=app", *arguments).expect(2, words)
    assert list(project.files()) == ["Dockerfile"]


def test_the_api_returns_the_commands_json(project):
    done = imported(
        project, f"FROM b\nARG REF\nRUN {CLONE} && {BUILD} && x\n", "--build-arg=REF=v2"
    )
    with inside(project):
        result = imagebuild.import_dockerfile(
            "Dockerfile", name="app", build_arg={"REF": "v2"}, force=True
        )
        with pytest.raises(imagebuild.Error, match="there already"):
            imagebuild.import_dockerfile("Dockerfile", name="app")
    assert {"schema": 1, **asdict(result)} == done.result.json
    assert (result.recipe, result.components) == ("recipes/app.yaml", {"ucx": "v2"})


def test_words_expand_as_they_do_in_bash():
    known = {"A": "1.2.3-rc", "B": "two words", "E": ""}
    parts = ["$A", "$B", '"$B"', "'$A'", "\\$A", "-x", '""', "$E", "${E:-$A}", "${A:+y}", "${E:+y}"]
    parts += ["${A%.*}", "${A%%.*}", "${A#*.}", "${A##*.}", "${A/./_}", "${A//./_}", "${A#v}"]
    words = [first + second for first in parts for second in parts]
    script = "\n".join(f"for w in {word}; do printf '<%s>' \"$w\"; done; echo" for word in words)
    printed = subprocess.check_output(["/bin/bash"], input=script, env=known, text=True)
    ours = ["".join(f"<{each}>" for each in variables.fields(word, known)) for word in words]
    assert dict(zip(words, ours, strict=True)) == dict(
        zip(words, printed.splitlines(), strict=True)
    )


STATEMENTS = ["a b", "a 2>&1 | tee c", "a > c", "X=1 a 'b && c'", "(a; b)", "if a; then b; fi"]


@QUICK
@given(st.lists(st.tuples(st.sampled_from([" && ", "; ", "\n"]), st.sampled_from(STATEMENTS))))
def test_a_script_is_split_at_its_separators_and_nowhere_else(rest):
    script = "start" + "".join(separator + statement for separator, statement in rest)
    found = [script[each.start : each.end] for each in shell.parse(script)]
    assert found == ["start", *(statement for _, statement in rest)]


@QUICK
@given(st.text("a1 \t\n:#-,'\"\\{[&*!|>%@$é\x1b") | st.sampled_from(["null", "~", "-", "a: b"]))
def test_any_text_is_read_back_from_the_recipe_as_it_was(text):
    data = {"value": text, "items": [text, text], "nested": {"script": f"{text}\n"}}
    assert yaml.load(document.dump([data]), yaml.BaseLoader) == data


def test_the_manuals_example_is_what_import_writes(project):
    page = (ROOT / "docs/importing.md").read_text()
    dockerfile, recipe = re.findall(r"```(?:dockerfile|yaml)\n(.*?)```", page, re.DOTALL)[:2]
    project.write("Dockerfile", dockerfile)
    project.run("import", "Dockerfile", "--name=training").expect(0)
    shown = re.split(r"(?m)^ *\.\.\.\n", recipe)  # A line of dots stands for what is left out.
    assert re.fullmatch(
        ".*".join(map(re.escape, shown)), project.read("recipes/training.yaml"), re.S
    )


@pytest.mark.parametrize("name", ["TOKEN_GH", "ARTIFACTORY_KEY", "aws_secret_access_key", "GH_PAT"])
def test_names_of_secrets(name):
    assert "value" not in variables.withheld(name, "value")


@pytest.mark.parametrize("name", ["TOKENIZERS", "GPG_KEY", "KEY_URL", "PATH", "BYPASS", "AUTHOR"])
def test_names_that_only_resemble_them(name):
    assert variables.withheld(name, "value") == "value"
