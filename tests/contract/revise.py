"""Decide the revisions of the shipped files that are in keys and check hashes.

With no option, this lists a new file, and keeps the revision of one whose comments alone have
changed. It exits 1 if the code of a file has changed, and no option says what that means.
"""

import argparse
import json
import re
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Parser

from imagebuild.resources import DATA, REVISIONS

COMMAND = "python -m tests.contract.revise"

IN_NO_KEY = {
    "They wrap a compile, which gives the same files, and has the same key, without them.": [
        "cached-compiler.sh",
        "until-read.sh",
        "with-ccache.sh",
        "with-log.sh",
    ],
    "They compile in a kept tree, whose results have no key.": [
        "dev-files.sh",
        "dev-prepared.sh",
        "dev-remake.sh",
        "dev.sh",
    ],
    "Only a rendered Dockerfile runs them, and its builder hashes them itself.": [
        "_fetch.sh",
        "_pip-download.sh",
    ],
    "They help to choose pins, and the pins are in the keys.": [
        "package-system.sh",
        "resolve-packages.sh",
        "survey-python.py",
        "survey-python.sh",
    ],
    "They run in a container that is thrown away, or start one.": [
        "gather-files.sh",
        "gpu-state.sh",
        "list-files.sh",
        "shell.sh",
        "slurm-job.sh",
        "survey-additions.sh",
        "survey-base.sh",
        "survey-linkage.sh",
        "survey-loader.sh",
        "survey-packages.sh",
        "survey-shadows.sh",
    ],
}
"""The helper scripts that shape no image, under the reason. Every other one must be in a key."""

_JINJA_COMMENT = re.compile(rb"(?sm)^[ \t]*\{##.*?##\}\n?|\{##.*?##\}\n?")
_JINJA_TAG = re.compile(rb"(?s)\{%.*?%\}|\{\{.*?\}\}")
_GLOB = re.compile(rb"[!@?]\([\w/|]+\)|\{[\w/.*!|()]*,[\w/.*,]*\}")
_C_COMMENT_LINE = re.compile(rb"(?m)(?<!\\\n)^[ \t]*(//.*(?<!\\)|/\*[^*\n]*\*/)\n")


def keyed_files():
    """Return the content of each file that needs a revision, by its path in the package."""
    unkeyed = {name for names in IN_NO_KEY.values() for name in names}
    helpers = [path for path in DATA.glob("scripts/*") if path.name not in unkeyed]
    of_entries = [path for path in DATA.glob("catalog/**/*") if path.suffix != ".yaml"]
    files = sorted(path for path in (*helpers, *of_entries) if path.is_file())
    return {path.relative_to(DATA).as_posix(): path.read_bytes() for path in files}


def declared():
    return json.loads(REVISIONS.read_bytes())


def digest(content):
    return sha256(content).hexdigest()


def code_of(name, content):
    """Return a file without the comments that can be told for certain."""
    if name.endswith((".c", ".cpp")):
        return _C_COMMENT_LINE.sub(b"", content)
    if name.endswith(".sh.j2"):
        content = _JINJA_COMMENT.sub(b"", content)
        return _without_shell_comments(content, _JINJA_TAG.sub(_as_shell, content))
    if name.endswith(".sh"):
        return _without_shell_comments(content, _GLOB.sub(_as_shell, content))
    return content


def _without_shell_comments(content, shell):
    """`shell` is the content with plain shell in the place of what the parser cannot read."""
    tree = Parser(Language(tree_sitter_bash.language())).parse(shell)
    for start, end in sorted(_comments(tree.root_node), reverse=True):
        before, after = content[:start].rstrip(b" \t"), content[end:]
        is_shebang = start == 0 and content.startswith(b"#!")
        has_tag = shell[start:end] != content[start:end]
        if not (is_shebang or has_tag or before.endswith(b"\\\n")):
            is_whole_line = before[-1:] in (b"", b"\n")
            content = before + (after.removeprefix(b"\n") if is_whole_line else after)
    return content


def _as_shell(tag):
    """Return as many bytes of plain shell: space for a statement of Jinja, or else a word."""
    return (b" " if tag[0].startswith(b"{%") else b"x") * len(tag[0])


def _comments(node):
    if node.type == "comment":
        yield node.start_byte, node.end_byte
    for child in node.children:
        yield from _comments(child)


def revise(new=(), same=()):
    """Write the revisions. Return the files that are left to decide."""
    earlier, revised, undecided = declared(), {}, []
    for name, content in keyed_files().items():
        now = {"sha256": digest(content), "code": digest(code_of(name, content))}
        if name in new or name not in earlier:
            revised[name] = {"revision": now["sha256"], **now}
        elif name in same or now["code"] == earlier[name]["code"]:
            revised[name] = earlier[name] | now
        else:
            revised[name] = earlier[name]
            undecided.append(name)
    _keep_earlier_texts(revised)
    REVISIONS.write_text(json.dumps(revised, indent=2) + "\n")
    return undecided


def earlier_texts(revisions):
    """Return the file that holds each edited build script as it was at its revision."""
    return {
        name: REVISIONS.with_name(f"{each['revision']}.txt")
        for name, each in revisions.items()
        if Path(name).name in ("build.sh", "build.sh.j2") and each["revision"] != each["sha256"]
    }


def _keep_earlier_texts(revisions):
    wanted = earlier_texts(revisions)
    for name, path in wanted.items():
        if not path.exists():
            path.write_bytes(_from_history(name, revisions[name]["revision"]))
    for path in set(REVISIONS.parent.glob("*.txt")) - set(wanted.values()):
        path.unlink()


def _from_history(name, revision):
    def git(*words):
        return subprocess.run(["git", "-C", DATA, *words], capture_output=True).stdout

    for commit in git("log", "--format=%H", "--", name).decode().split():
        content = git("show", f"{commit}:./{name}")
        if digest(content) == revision:
            return content
    sys.exit(f"No commit has {name} at its revision. Fetch the history, or give it to --new.")


def _name(typed):
    """Return the path in the package of a file that is given by that, or by its own path."""
    for name in keyed_files():
        if DATA / name in (DATA / typed, Path(typed).resolve()):
            return name
    raise argparse.ArgumentTypeError(f"{typed} is not a shipped file that is in a key")


def main():
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    files = {"nargs": "+", "type": _name, "default": [], "metavar": "FILE"}
    parser.add_argument("--new", help="These may give other results: change the keys.", **files)
    parser.add_argument("--same", help="These give the same results: keep the keys.", **files)
    chosen = parser.parse_args()
    if undecided := revise(chosen.new, chosen.same):
        sys.exit(f"Their code has changed, so give each to --new or --same: {' '.join(undecided)}")


if __name__ == "__main__":
    main()
