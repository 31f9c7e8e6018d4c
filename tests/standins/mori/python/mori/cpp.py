import ctypes
from pathlib import Path

ctypes.CDLL(Path(__file__).with_name("libmori_pybinds.so"))
