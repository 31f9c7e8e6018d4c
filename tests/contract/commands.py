"""Observe each command's flags, JSON and exit codes, and what it leaves in a registry."""

import io
import json
import re
import shlex
import subprocess
import tarfile
import tempfile
from pathlib import Path

from imagebuild.steps import keys
from tests.contract import documents, fixture_files, stacks
from tests.contract.registry import Registry
from tests.support.project import Project

COMMANDS = (
    *("list", "init", "show", "lint", "render", "schema", "plan", "build", "verify", "promote"),
    *("sbom", "bump", "outdated", "lock", "fetch", "diff", "judge", "compare", "doctor", "shell"),
    "gc",
)
# These are sentences for people. Their wording may change, and their type may not.
PROSE = {"message", "remedy", "detail", "reason", "note", "forbidden"}
LISTS_OF_PROSE = {"details", "reasons", "causes", "notes"}


def project_without_engine(folder):
    project = Project(folder)
    project.env["DOCKER_HOST"] = f"unix://{folder}/absent"
    return project


def flags(tree):
    topic = {}
    with tempfile.TemporaryDirectory() as folder:
        project = project_without_engine(Path(folder))
        for command in ("", *COMMANDS):
            text = project.run(*command.split(), "--help").expect(0).out
            found = {}
            for usage in re.findall(r"(?m)^  (-\S+(?: \S+)*)", text):
                kind = "switch" if usage.split()[-1].startswith("-") else "takes a value"
                found |= dict.fromkeys(re.findall(r"(?<!\S)--?[\w-]+", usage), kind)
            topic[f"imagebuild {command}".strip()] = {"flags": found}
    return topic


def observe(tree):
    topic = {}
    for scenario in (_recipes, _pins, _measurements, _without_engine, _releases, _refusals):
        with tempfile.TemporaryDirectory() as folder, Registry() as registry:
            scenario(Session(Path(folder).resolve(), registry, topic))
    return topic


class Session:
    """Run commands in one project, and keep their answers without what varies between runs."""

    def __init__(self, folder, registry, topic):
        self.project = project_without_engine(folder)
        self.registry = registry
        self.topic = topic
        self.varying = {str(folder): "<folder>", registry.address: "<registry>"}
        self.project.write("recipes/plain.yaml", (stacks.OWN / "plain.yaml").read_bytes())
        plain = stacks.own("plain")
        self.keyed = keys.keyed_steps(plain, stacks.pins_of(plain))
        self.varying |= {step.key: f"<key of {step.name}>" for step in self.keyed}

    def run(self, case, line, select=None):
        result = self.project.run(*shlex.split(line), "--json")
        document = select(result.json) if select else result.json
        self.keep(case, "command", line)
        self.keep(case, "exit code", result.code)
        self.keep(case, "json", _without_prose(document))

    def keep(self, case, place, value):
        text = json.dumps(value)
        for varying, name in self.varying.items():
            text = text.replace(varying, name)
        text = re.sub(r"(?!2020)\d{4}-\d\d-\d\dT[\d:]{8}\+00:00", "<now>", text)
        text = re.sub(r'<folder>/home/logs/[^"]+', "<path>", text)
        self.topic.setdefault(case, {})[place] = json.loads(text)

    def keep_repository(self, case, repository):
        tags = self.registry.tags(repository)
        # The name of a run is random.
        named = (re.sub(r"^((?:record|history)-.+)-[0-9a-f]{12}-", r"\1-<run>-", t) for t in tags)
        self.keep(case, "tags", sorted(re.sub("format-1-\\w+", "format-1", tag) for tag in named))
        for tag in tags:
            kind = tag.partition("-")[0]
            if kind in ("verdict", "releases", "sbom"):
                document = self.registry.document(repository, tag)
                if kind == "sbom":
                    document["text"] = stacks.digest(document["text"])
                self.keep(case, f"stored {kind}", document)

    def publish(self, repository, verdict, key=None):
        """Put an image and its documents into the registry, as 751bec8 wrote them."""
        stored = fixture_files.released("documents")
        labels = stored["labels"] | ({"imagebuild.key": key} if key else {})
        tag = f"candidate-{labels['imagebuild.key']}"
        digest = self.registry.add_image(repository, tag, labels)
        hexadecimal = digest.removeprefix("sha256:")
        self.varying |= {hexadecimal: "<digest>", hexadecimal[:12]: "<short digest>"}
        self.varying[labels["imagebuild.key"]] = "<key of image>"
        for kind, media_type, text in (
            ("verdict", "application/vnd.imagebuild.verdict.v1+json", verdict),
            ("releases", "application/vnd.imagebuild.releases.v1+json", stored["releases"]["one"]),
            ("sbom", stored["sbom"]["media type"], stored["sbom"]["sources"]),
        ):
            text = text.replace(documents.DIGEST, digest)
            self.registry.add_document(repository, f"{kind}-{hexadecimal}", media_type, text)
        self.varying[stacks.digest(text)] = "<sha256 of the published SBOM>"
        return f"--repository {self.registry.address}/{repository} --digest {digest}"


def _without_prose(value, key=None):
    if key in LISTS_OF_PROSE and isinstance(value, list):
        return "<list>"
    if isinstance(value, dict):
        return {name: _without_prose(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_prose(each) for each in value]
    if isinstance(value, str) and key in PROSE:
        return "<text>"
    if isinstance(value, str) and key in ("evidence", "log"):
        return "<path>"
    if isinstance(value, float) and key in ("seconds", "began"):
        return "<number>"
    return value


def _keys(document):
    return dict.fromkeys(document, "<present>")


def _recipes(session):
    def own_recipes(document):
        return document | {"recipes": [e for e in document["recipes"] if not e["shipped"]]}

    def properties(schema):
        parts = {"recipe": schema, **schema["definitions"]}
        return {name: _keys(part.get("properties", {})) for name, part in parts.items()}

    def without_changed_files(document):
        recipes = [each | {"changed": bool(each["changed"])} for each in document["recipes"]]
        return document | {"recipes": recipes}

    session.run("lint", "lint plain")
    session.run(
        "lint, with a version rule broken", "lint v25.11-ainic --set anp.tag=v1.1.0-5", _keys
    )
    session.run("show", "show plain")
    session.run("show, of no recipe", "show absent")
    session.run("schema", "schema", properties)
    session.run("render --check, with drift", "render plain --check", without_changed_files)
    session.run("render", "render plain", without_changed_files)
    session.run("render --check", "render plain --check")
    session.project.recipe(name="next", extends="plain", components={"tool": {"version": "2"}})
    session.run("diff", "diff plain next")
    session.run("diff, with one side", "diff plain")
    session.project.write("recipes/broken.yaml", "base: {image: example.invalid/a}\ncolour: red\n")
    session.run("lint, with an unknown key", "lint broken")
    session.run("list", "list", own_recipes)
    session.run("init", "init v26.5-ainic")
    session.run("init, a second time", "init v26.5-ainic")
    session.run("an unknown command", "frobnicate")
    session.run("an unknown flag", "list --frobnicate")


def _pins(session):
    project, registry = session.project, session.registry
    for tag in ("v1.0", "v1.1"):
        registry.add_image("base", tag, {"version": tag})
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.USTAR_FORMAT) as tar:
        tar.addfile(tarfile.TarInfo("bundle/file"))
    project.write("bundles/bundle-1.0.tar", archive.getvalue())
    project.write("library/file", "content\n")
    author = {"NAME": "Test", "EMAIL": "test@example.invalid", "DATE": documents.THEN}
    env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in author.items()}
    for line in ("init", "add file", "commit --message First", "tag v1.0", "tag v1.1"):
        subprocess.run(
            ["git", *line.split()],
            cwd=project.folder / "library",
            env=project.environment(**env),
            check=True,
            capture_output=True,
        )
    components = {
        "bundle": {"version": "1.0", "file": "bundle-{version}.tar", "build": "true"},
        "library": {"git": f"file://{project.folder}/library", "tag": "v1.0", "build": "true"},
    }
    project.recipe(f"{registry.address}/base:v1.0", components=components)

    session.run("fetch --locked, with no lock", "fetch app --no-base --locked")
    session.run("lock, with an archive missing", "lock app")
    session.run("lock --check, with no lock", "lock app --check --source-dir bundles")
    session.run("lock", "lock app --source-dir bundles")
    session.keep("lock", "file", project.read("recipes/app.lock"))
    session.run("lock --check", "lock app --check --source-dir bundles")
    session.run("fetch", "fetch app --no-base --locked --source-dir bundles")
    session.run("outdated", "outdated app --source-dir bundles")
    session.run("bump --dry-run", "bump app base v1.1 --dry-run --source-dir bundles", _bumped)
    session.run("bump", "bump app library v1.1 --source-dir bundles", _bumped)
    session.keep("bump", "file", project.read("recipes/app.lock"))
    session.run("bump, to no such tag", "bump app library v9 --source-dir bundles")
    session.run("bump, with no version", "bump app library")
    registry.add_image("base", "v1.0", {"version": "moved"})
    session.run("lock --update", "lock app --update base --source-dir bundles")


def _bumped(document):
    files = [name for name in document["files"] if name.startswith("recipes/")]
    return document | {"files": files}


def _measurements(session):
    log = (fixture_files.HERE / "all_reduce.txt").read_text()
    session.project.write("good.log", log)
    session.project.write("slow.log", log.replace("50.00", "25.00"))
    session.project.write("wrong.log", log.replace("0 OK", "2 FAILED"))
    session.run("judge", "judge good.log")
    session.run("judge, below a floor", "judge good.log --min-busbw 100")
    session.run("judge, with wrong values", "judge wrong.log")
    session.run("judge, of no file", "judge absent.log")
    session.run("compare", "compare good.log good.log")
    session.run("compare, with a regression", "compare good.log slow.log")


def _without_engine(session):
    def engine_finding(document):
        return document | {"findings": [e for e in document["findings"] if e["name"] == "engine"]}

    session.run("build, with no engine", "build plain")
    session.run("build, of no recipe", "build absent")
    session.run("build --push, with no repository", "build plain --push")
    session.run("build --push --candidate", "build plain --push --candidate")
    session.run("build --push --step", "build plain --push --step tool")
    session.run("build --sign, with no --push", "build plain --sign key")
    session.run("build --refresh --offline", "build plain --refresh --offline")
    session.run("plan, with no engine", "plan plain")
    session.run("doctor, with no engine", "doctor", engine_finding)
    session.run("gc, with no engine", "gc --dry-run")
    session.run("gc, with a bad age", "gc --older-than soon")
    for case, recipe in (("shell, with no engine", "plain"), ("shell, of no recipe", "absent")):
        result = session.project.run("shell", recipe, "tool", "--command", "true")
        session.keep(case, "exit code", result.code)


def _releases(session):
    address = session.registry.address
    verdicts = fixture_files.released("documents")["verdict"]
    candidate = session.publish("app", verdicts["passed"])
    session.run("promote", f"promote plain {candidate}")
    session.keep_repository("promote", "app")
    session.run("promote, a second time", f"promote plain {candidate}")
    tag = "--tag {recipe}-{tool.version}"
    session.run("promote --to", f"promote plain {candidate} --to {address}/production {tag}")
    session.keep_repository("promote --to", "production")
    printed = session.project.run("sbom", f"{address}/production:plain-1.20")
    session.keep("sbom", "exit code", printed.code)
    session.keep("sbom", "output", stacks.digest(printed.out))
    session.run("sbom --json", f"sbom {address}/app:plain", _keys)
    session.run("sbom, of no image", f"sbom {address}/app:absent")
    session.run("diff, of two images", f"diff {address}/app:plain {address}/production:plain-1.20")

    session.publish("keyed", verdicts["passed"], session.keyed[-1].key)
    repository = f"--repository {address}/keyed"
    session.run("plan, of a published image", f"plan plain {repository}")
    session.run("plan --matrix, of a published image", f"plan plain --matrix {repository}")
    session.run("promote, by key", f"promote plain {repository}")

    candidate = session.publish("fabric", verdicts["skipped"])
    session.run("verify, with no launcher", f"verify plain {candidate} --tier fabric")
    for case, script in (("verify, failing", "exit 1\n"), ("verify", "echo done\n")):
        session.project.write("launcher.sh", script)
        session.run(case, f"verify plain {candidate} --tier fabric --launcher ./launcher.sh")
    session.keep_repository("verify", "fabric")


def _refusals(session):
    verdicts = fixture_files.released("documents")["verdict"]
    empty = f"--repository {session.registry.address}/empty"
    session.run("promote, with no candidate", f"promote plain {empty}")
    session.run("promote, of no such digest", f"promote plain {empty} --digest {documents.DIGEST}")
    session.run("promote, with a bad digest", f"promote plain {empty} --digest latest")
    failed = session.publish("failed", verdicts["failed"])
    session.run("promote, after a failure", f"promote plain {failed}")
    newer = session.publish("newer", verdicts["passed"].replace('"schema": 1', '"schema": 99'))
    session.run("promote, with a newer verdict", f"promote plain {newer}")
    skipped = session.publish("skipped", verdicts["skipped"])
    session.run("promote, after a skip", f"promote plain {skipped}")
    session.keep("promote, after a skip", "tags", session.registry.tags("skipped"))
    session.run("promote --allow-skip cpu", f"promote plain {skipped} --allow-skip cpu")
    session.run("promote --allow-skip", f"promote plain {skipped} --allow-skip gpu,fabric")
    session.run("verify, with no engine", f"verify plain {skipped} --tier cpu")
    session.run("verify --image --digest", f"verify plain {skipped} --image example.invalid/a")
