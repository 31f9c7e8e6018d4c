"""What a log says besides its table: failures, RCCL's version, and the network of each rank."""

import re
from dataclasses import dataclass, field

from imagebuild.text.excerpt import printable

_MAX_KEPT = 10
_MAX_RANKS = 1 << 16

_FAILURE = re.compile(
    r"Test (?:HIP|CUDA|NCCL) failure.*|Test timeout.*|Test failure.*|\[FATAL ERROR\].*|# error: .*"
    r"|The number of requested GPUs.*|Invalid number of GPUs.*|invalid (?:option|size).*"
    r"|unrecognized option.*|USAGE: .*|error while loading shared libraries.*|symbol lookup error.*"
    r"|Memory access fault by GPU.*|Signal: \w.*|Segmentation fault.*|Bus error.*"
    r"|Aborted \(core dumped\)|\bKilled\b|terminate called.*|exited on signal \d+.*"
    r"|exited with non-zero status.*|non-zero exit code.*|srun: error: .*|CANCELLED AT.*"
    r"|(?i:error: network \S+ not found).*|Failed to initialize any NET plugin"
)
# What explains a failure, whether it is the failure's own line or a warning before it.
_CAUSES = {
    "no ROCm-capable device|hipErrorNoDevice|hipErrorInvalidDevice\\b": (
        "the container has no GPU: it needs /dev/kfd, /dev/dri and their groups"
    ),
    "invalid kernel file|invalid device function|NoBinaryForGpu|no kernel image": (
        "the code was not built for this GPU: check gpu_targets, and hide an integrated GPU"
    ),
    "hipIpcGetMemHandle": "GPU memory cannot be shared: try HSA_ENABLE_IPC_MODE_LEGACY=0",
    "requested GPUs|Invalid number of GPUs": "-g asks for more GPUs than the process can see",
    "invalid option|unrecognized option|USAGE: ": "this version does not know one of the flags",
    "loading shared libraries|symbol lookup error": "a library is missing, or is another version",
    "Test timeout": "a collective hung: a rank died, or the network drops its traffic",
    "Memory access fault": "RCCL, its plugin and ROCm may not go together",
    "Segmentation fault": "it crashed: RCCL, its plugin and MPI may not go together",
    "Bus error|shared memory segment": "shared memory is too small: use --ipc host or --shm-size",
    "out of memory": "the GPUs have too little free memory for the largest size",
    "ibv_reg_mr": "memory cannot be locked: raise the memlock limit",
    "does not support the kernel ABI": "the image's NIC library does not match the host's driver",
    "network \\S+ not found|any NET plugin": "the network that NCCL_NET names is not usable",
    "internal error": "RCCL gives the reason in a WARN line, with NCCL_DEBUG=WARN",
}
_CAUSE = re.compile("|".join(f"({pattern})" for pattern in _CAUSES))
_VERSION = re.compile(r"[RN]CCL version ?:? (\d\S*(?: (?:\S+:\w+\+?|Unknown)\b)?)")
_PATH = re.compile(r"Librccl path *: *(\S+)")
_NETWORK = re.compile(r"([\w.-]+):(\d+):\d+ \[(\d+)\] NCCL INFO Using network (.+)")
_TCP_PROVIDER = re.compile(r"NET/OFI Selected [Pp]rovider is (tcp|sockets)\b")
_RANKS = re.compile(r"\brank \d+ nranks (\d{1,6}) cudaDev ")


@dataclass
class Messages:
    """What a log says outside its table. `failures` and `causes` are used as ordered sets."""

    failures: dict[str, None] = field(default_factory=dict)
    causes: dict[str, None] = field(default_factory=dict)
    version: str | None = None
    path: str | None = None
    networks: dict[tuple[str, str, str], str] = field(default_factory=dict)
    """The network that each rank used, by host, process and device."""
    ranks: int = 0
    """The most ranks that RCCL says a communicator had."""
    tcp_provider: str | None = None
    """The provider that libfabric fell back to. RCCL logs the same network with it as without."""

    def read_info(self, line: str) -> None:
        """Read an NCCL INFO line. A log may have millions, so cheap tests come before patterns."""
        if "Using network" in line and (used := _NETWORK.search(line)):
            # Ranks that share a debug file write over each other's line ends.
            own_part = used[4].partition(f"{used[1]}:")[0]
            name = re.split(r"\S*:\d+:\d+ \[", own_part)[0].strip()
            if name and len(self.networks) < _MAX_RANKS:
                self.networks[used[1], used[2], used[3]] = printable(name, 60)
        elif "NET/OFI Selected" in line and (provider := _TCP_PROVIDER.search(line)):
            self.tcp_provider = provider[1]
        elif " nranks " in line and (joined := _RANKS.search(line)):
            self.ranks = max(self.ranks, int(joined[1]))
        elif "CCL version" in line or "Librccl path" in line:
            self._read_banner(line)

    def read(self, line: str) -> None:
        """Read any line other than an NCCL INFO line."""
        self._read_banner(line)
        failure = _FAILURE.search(line)
        if failure and len(self.failures) < _MAX_KEPT:
            # "Test failure" after another failure only repeats it, from further up the call stack.
            is_repeat = failure[0].startswith("Test failure") and self.failures
            if not is_repeat:
                self.failures[printable(failure[0], 200)] = None
        self.read_cause(line)

    def read_cause(self, line: str) -> None:
        """Keep the likely cause that a line points to, and none of the line's own text."""
        cause = _CAUSE.search(line)
        if cause and cause.lastindex:
            self.causes[list(_CAUSES.values())[cause.lastindex - 1]] = None

    def _read_banner(self, line: str) -> None:
        if version := _VERSION.search(line):
            self.version = printable(version[1], 80)
        if path := _PATH.search(line):
            self.path = printable(path[1])
