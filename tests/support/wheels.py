"""A package index on loopback, with small real wheels, and a base whose Python has pip."""

import ensurepip
import io
import zipfile
from pathlib import Path

from tests.support.sources import sha256


def wheel(name, version, *requires, tag="py3-none-any", headers=""):
    """The name and the content of a wheel, whose module prints its version when it is run."""
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{headers}"
    files = {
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


def unpacking(web, *wheels, folder="$(python3 -c 'import site; print(site.getsitepackages()[0])')"):
    """A RUN instruction that puts pip and `wheels` into Debian's externally managed Python."""
    [pip] = Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")
    urls = [web.add(file, content) for file, content in ((pip.name, pip.read_bytes()), *wheels)]
    commands = [
        f"curl -fsS {url} -o /w.zip && python3 -m zipfile -e /w.zip {folder}" for url in urls
    ]
    return f"RUN {' && '.join(commands)} && python3 -m pip list"
