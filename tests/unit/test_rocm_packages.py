"""_keep-rocm.sh on this machine, with the real pip and dpkg in folders of the test's own."""

import os
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pip
import pytest

from imagebuild.resources import DATA
from tests.support.wheels import wheel

TORCH = {"torch/__init__.py": "", "torch/lib/librccl.so": "theirs", "tests/__init__.py": "1"}
LIBRARY = "rocm/lib/libvendor.so.1"


class Image:
    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "venv", symlinks=True)
        self.site = Path(sysconfig.get_path("purelib", vars={"base": folder / "venv"}))
        for name in ("dpkg/info", "dpkg/updates", "user", "ours", "pip"):
            (folder / name).mkdir(parents=True)
        (folder / "pip/pip").symlink_to(Path(pip.__file__).parent)
        (folder / "ours/librccl.so").write_text("the recipe's")
        self.script = shutil.copy(DATA / "scripts/_keep-rocm.sh", folder)
        self.env = {
            "PATH": f"{folder}/venv/bin:/usr/bin:/usr/sbin:/bin:/sbin",
            "PYTHONPATH": f"{folder}/user:{folder}/pip",
            "DPKG_ADMINDIR": f"{folder}/dpkg",
            "ROCM_PATH": f"{folder}/rocm",
        }

    def run(self, *command, **options):
        return subprocess.run(command, env=self.env, capture_output=True, text=True, **options)

    def has(self, *arguments, **options):
        """Unpacks a wheel as an installation of long ago."""
        shutil.unpack_archive(self._wheel(*arguments, **options), self.site, "zip")
        for path in self.site.rglob("*"):
            os.utime(path, (0, 0))

    def pip(self, *arguments):
        self.run("python3", "-m", "pip", "--isolated", *arguments, check=True)

    def pip_install(self, name, version, *flags, **options):
        self.pip("install", "--no-index", *flags, self._wheel(name, version, **options))

    def dpkg(self, *arguments):
        self.run("dpkg", "--force-not-root", "--log=/dev/null", *arguments, check=True)

    def dpkg_install(self, name, version, file, control=""):
        root = self.folder / f"{name}-{version}"
        for path, text in {
            root / self.folder.relative_to("/") / file: f"of {name} {version}",
            root / self.folder.relative_to("/") / f"{name}.txt": "",
            root / "DEBIAN/control": f"Package: {name}\nVersion: {version}\n{control}"
            "Architecture: all\nMaintainer: tests\nDescription: none\n",
        }.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.run("dpkg-deb", "--build", "--nocheck", root, check=True)
        self.dpkg("--install", f"{root}.deb")

    def harm_of(self, change, *asked):
        """What the script says of a change, which is nothing if it passes."""
        (self.folder / "_replace-base.txt").write_text("".join(f"{each}\n" for each in asked))
        listed = self.run("bash", self.script, "list", check=True)
        change(self)
        compared = self.run("bash", self.script, "compare", input=listed.stdout)
        assert bool(compared.returncode) == bool(compared.stderr), compared.stderr
        return compared.stderr

    def _wheel(self, *arguments, **options):
        file, content = wheel(*arguments, **options)
        (self.folder / file).write_bytes(content)
        return self.folder / file


@pytest.fixture
def image(tmp_path):
    made = Image(tmp_path)
    made.has("torch", "2.8.0+rocm7.0", files=TORCH)
    made.has("pytorch_triton_rocm", "3.4.0", files={"triton/__init__.py": "for ROCm"})
    made.has("flash_attn", "2.8.3", tag="py3-none-linux_x86_64", files={"fa.so": "libamdhip64"})
    made.has("numpy", "1.26", files={"numpy/core.so": ""})
    return made


@pytest.fixture
def with_debs(image):
    if not shutil.which("dpkg"):
        pytest.skip("there is no dpkg")
    image.dpkg_install("vendor-math", "7.0", LIBRARY)
    image.dpkg_install("libamdhip64-5", "5.7", "usr/libamdhip64.so.5")
    image.dpkg_install("librocksdb9", "9", "usr/librocksdb.so.9")
    return image


def link_to_ours(image):
    (image.site / "torch/lib/librccl.so").unlink()
    (image.site / "torch/lib/librccl.so").symlink_to(image.folder / "ours/librccl.so")


TRITON = {"triton/__init__.py": "public"}
BY_PIP = {
    "torch 2.8.0+rocm7.0 was replaced by version 2.9.0": lambda i: i.pip_install("torch", "2.9.0"),
    "torch 2.8.0+rocm7.0 was removed": lambda i: i.pip("uninstall", "--yes", "torch"),
    "torch 2.8.0+rocm7.0 was replaced by version 2.7": lambda i: i.pip_install(
        "torch", "2.7", f"--target={i.folder}/user"
    ),
    "pytorch-triton-rocm 3.4.0 was overwritten by triton 3": lambda i: i.pip_install(
        "triton", "3", files=TRITON
    ),
    "pytorch-triton-rocm 3.4.0 was overwritten by triton 4": lambda i: i.pip_install(
        "triton", "4", f"--target={i.folder}/user", files=TRITON
    ),
    "flash-attn 2.8.3 has had": lambda i: i.pip_install(
        "flash_attn", "2.8.3", "--force-reinstall", files={"fa.so": "libcudart"}
    ),
    "pytorch-triton-rocm 3.4.0 has lost": lambda i: shutil.rmtree(i.site / "triton"),
    "torch 2.8.0+rocm7.0 has had": link_to_ours,
}
BY_DPKG = {
    "vendor-math 7.0 was replaced by version 7.1": lambda i: i.dpkg_install(
        "vendor-math", "7.1", LIBRARY
    ),
    "libamdhip64-5 5.7 was removed": lambda i: i.dpkg("--remove", "libamdhip64-5"),
    "vendor-math 7.0 was overwritten by other 1": lambda i: i.dpkg_install(
        "other", "1", LIBRARY, "Replaces: vendor-math\n"
    ),
    "vendor-math 7.0 has had": lambda i: (i.folder / LIBRARY).write_text("copied"),
}


@pytest.mark.parametrize("harm", BY_PIP)
def test_harm_to_a_python_package_fails(image, harm):
    said = image.harm_of(BY_PIP[harm], "numpy")
    assert f"error: the base's {harm}" in said
    assert f"replace_base: [{harm.split()[0]}]" in said


@pytest.mark.parametrize("harm", BY_DPKG)
def test_harm_to_a_package_of_dpkgs_fails(with_debs, harm):
    said = with_debs.harm_of(BY_DPKG[harm])
    assert f"replace_base: [{harm.split()[0]}]" in said
    assert f"error: the base's {harm}" in said


def test_what_the_recipe_asks_for_passes(with_debs):
    def change(image):
        link_to_ours(image)
        image.pip_install("triton", "3", files=TRITON)
        image.dpkg_install("vendor-math", "7.1", LIBRARY)

    assert with_debs.harm_of(change, "*triton*", "vendor-math", with_debs.folder / "ours") == ""


def test_other_changes_pass(with_debs):
    def change(image):
        image.pip_install("numpy", "2", files={"numpy/core.so": "new", "tests/__init__.py": "2"})
        image.pip_install("torch", "2.9.0", f"--target={image.folder}/elsewhere")
        image.dpkg_install("librocksdb9", "10", "usr/librocksdb.so.9")
        image.dpkg_install("plugin", "1", "rocm/lib/libplugin.so")
        (image.site / "torch/__init__.py").write_text("patched = True")
        (image.folder / LIBRARY).chmod(0o755)

    assert with_debs.harm_of(change) == ""
