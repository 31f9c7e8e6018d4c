import os
from pathlib import Path
from types import SimpleNamespace


def detect_gpu_arch():
    target = os.environ["MORI_GPU_ARCHS"]
    if target not in ("gfx942", "gfx950"):
        raise RuntimeError("Cannot detect GPU architecture")
    return target


def detect_build_config():
    return SimpleNamespace(hipcc=Path(os.environ["ROCM_PATH"], "bin/hipcc").resolve(strict=True))


def get_mori_source_root():
    sources = Path(__file__).parents[1] / "_jit-sources"
    return sources if sources.is_dir() else None
