"""A package index on loopback, with small real wheels, and a base whose Python has pip."""

import io
import zipfile

from tests.support.sources import sha256

_SITE = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"


def wheel(name, version, *requires, tag="py3-none-any", headers="", files=None):
    """The name and the content of a wheel, whose module prints its version when it is run."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{headers}"
    files = {
        **(files or {}),
        f"{name}.py": f"print({name!r}, {version!r})\n",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()


class Index:
    """Serves /simple/NAME/ from a FileServer."""

    def __init__(self, web):
        self.web, self.url = web, f"{web.url}/simple"
        (web.folder / "simple").mkdir()

    def add(self, file, content, attributes=""):
        url = self.web.add(file, content)
        with (self.web.folder / "simple" / file.split("-")[0]).open("a") as page:
            page.write(f'<a href="{url}#sha256={sha256(content)}" {attributes}>{file}</a>\n')
        return url

    def add_wheel(self, *arguments, **options):
        return self.add(*wheel(*arguments, **options))


def python_base(bases, web, *wheels, folder=_SITE, before="", after=""):
    """A base with pip and `wheels` in Debian's externally managed Python."""
    commands = [f'mkdir -p "{_SITE}"']
    for file, content in wheels:
        commands.append(f"curl -fsS {web.add(file, content)} -o /w.zip")
        commands.append(f'python3 -m zipfile -e /w.zip "{folder}"')
    return bases.new(f"{before}\nRUN {' && '.join(commands)} {after}", "python")
