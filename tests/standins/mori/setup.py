import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import find_packages, setup

package = Path("python/mori")

for header in ("infiniband/verbs.h", "x86_64-linux-gnu/pci/pci.h"):
    if not Path("/usr/include", header).exists():
        sys.exit(f"Missing system dependencies: {header}")
if not os.environ.get("MORI_GPU_ARCHS"):
    sys.exit("The targets would be those of this machine's GPU")
if "version 4." in subprocess.check_output(["cmake", "--version"], text=True):
    sys.exit("This CMake is too new")

subprocess.check_call(
    ["gcc", "-shared", "library.c", "-o", package / "libmori_pybinds.so", "-lpci"]
)
(package / "_jit-sources").mkdir(exist_ok=True)
shutil.copy("library.c", package / "_jit-sources")

if importlib.util.find_spec("Cython"):
    shutil.copy(package / "libmori_pybinds.so", package / "cco/cco.abi3.so")
else:
    print("WARNING: Cython not found")
if os.environ.get("BUILD_UMBP", "ON") == "ON" and shutil.which("grpc_cpp_plugin"):
    (package / "umbp_master").touch()
else:
    print("UMBP will be DISABLED for this build")

setup(
    packages=find_packages("python"),
    package_dir={"": "python"},
    package_data={"": ["*.so", "umbp_master", "_jit-sources/*"]},
)
