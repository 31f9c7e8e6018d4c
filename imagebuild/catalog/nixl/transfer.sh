#!/usr/bin/env bash
# Fails unless NIXL loads each plugin, and two agents move data through the UCX in $UCX_PREFIX.
# NIXL itself only warns about a plugin that it lacks.
set -euo pipefail

# Whatever the image names for its cluster, this host may have only a loopback device.
export UCX_TLS=tcp,self UCX_NET_DEVICES=lo
export NIXL_LOG_LEVEL=WARN UCX_WARN_UNUSED_ENV_VARS=n

python3 - <<'PYTHON'
import ctypes
import os
import sys
from pathlib import Path

from nixl._api import nixl_agent

SIZE = 1 << 20

is_built = "PREFIX" not in os.environ
if is_built and nixl_agent.__module__ != "nixl_rocm._api":
    sys.exit(f"error: `import nixl` gives {nixl_agent.__module__}, and not our nixl_rocm")

sender, receiver = nixl_agent("sender"), nixl_agent("receiver")
for plugin in ["UCX", *os.environ["OPTION_PLUGINS"].split()]:
    if not sender.get_plugin_mem_types(plugin):
        sys.exit(f"error: NIXL cannot load the plugin {plugin}. It has: {sender.get_plugin_list()}")

mapped = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
libraries = sorted(path for path in mapped if path.name.startswith("libucp"))
ucx = Path(os.environ.get("UCX_PREFIX", "/")).resolve()
for library in libraries:
    if not library.is_relative_to(ucx):
        sys.exit(f"error: NIXL loads {library}, which is not in {ucx}")


def registered(agent, buffer):
    """Register a buffer with an agent, and return its description for a transfer."""
    address = ctypes.addressof(buffer)
    agent.register_memory([(address, SIZE, 0, "")], "DRAM")
    return agent.get_xfer_descs([(address, SIZE, 0)], "DRAM")


sent = ctypes.create_string_buffer(os.urandom(SIZE), SIZE)
received = ctypes.create_string_buffer(SIZE)
source, destination = registered(sender, sent), registered(receiver, received)
sender.add_remote_agent(receiver.get_agent_metadata())

transfer = sender.initialize_xfer("WRITE", source, destination, "receiver")
state = sender.transfer(transfer)
while state == "PROC":
    state = sender.check_xfer_state(transfer)
sender.release_xfer_handle(transfer)

if state != "DONE" or received.raw != sent.raw:
    sys.exit(f"error: the data did not arrive, and the transfer's state is {state}")
print(f"2 agents moved and verified {SIZE} bytes through {libraries[0]}")
PYTHON
