import ctypes
from pathlib import Path

from . import _bindings  # noqa: F401


class nixl_agent:
    def __init__(self, name):
        self.name = name
        files = Path(__file__).parent.glob("libplugin_*.so")
        self.plugins = {file.stem.removeprefix("libplugin_"): ctypes.CDLL(file) for file in files}

    def get_plugin_list(self):
        return list(self.plugins)

    def get_plugin_mem_types(self, plugin):
        return ["DRAM_SEG"] if plugin in self.plugins else []

    def get_xfer_descs(self, regions, _memory):
        return regions

    def get_agent_metadata(self):
        return self.name

    def initialize_xfer(self, _operation, source, destination, _agent):
        return source[0], destination[0]

    def transfer(self, handle):
        (source, size, _), (destination, _, _) = handle
        ctypes.memmove(destination, source, size)
        return "DONE"

    def register_memory(self, *_):
        pass

    add_remote_agent = release_xfer_handle = register_memory
