"""rccl-tests logs of each format, in the pieces that the program prints them in."""

SIZES = [1 << power for power in range(10, 24)]


def pieces(format="D", ranks=8, speed=1.0, hosts=("node-a",), collective="all_reduce", cell=None):
    """`cell(size, placement, values)` may change a result group: time, algbw, busbw and wrong."""
    old, sizes = format == "A", f"minBytes {SIZES[0]} maxBytes {SIZES[-1]} step: 2(factor)"
    if format == "E":
        yield "# rccl-tests version 2.17.9-develop:1234567 rccl-headers=22803 rccl-library=22707\n"
    if format in "DE":
        yield f"# Collective test starting: {collective}_perf\n"
    if format in "AB":
        sizes = sizes.replace("Bytes ", "Bytes: ")
        yield f"# nThreads: 1 nGpus: 1 nRanks: 1 {sizes} warmupIters: 5 iters: 20 validation: 1\n"
    else:
        yield f"# nThread 1 nGpus 1 {sizes} warmup iters: 5 iters: 20 validation: 1 graph: 0\n"
    yield "# Using devices\n"
    for rank in range(ranks):
        group, host = " Group  0" * (format in "DE"), hosts[rank % len(hosts)]
        yield f"#  Rank {rank:2}{group} Pid {100 + rank} on {host:>10} device {rank:2} [0x10] GPU\n"
    yield "RCCL version : 2.27.7-HEAD:1234567\n"
    yield "Librccl path : /opt/rccl/lib/librccl.so.1\n"
    yield f"#{'out-of-place':>70}{'in-place':>30}\n"
    group = f"     time   algbw   busbw {'error' if old else '#wrong'}"
    yield f"#       size         count      type   redop{'' if old else '    root'}{group * 2}\n"

    busbws = []
    for size in SIZES:
        yield f"{size:12}  {size // 4:12}     float     sum{'' if old else '      -1'}"
        for placement in (0, 1):
            time = (20 + size / 200e3) / speed
            busbw = size / time / 1e3 * 2 * (ranks - 1) / ranks
            values = [
                f"{time:.2f}",
                f"{size / time / 1e3:.2f}",
                f"{busbw:.2f}",
                "2e-07" if old else "0",
            ]
            busbws.append(busbw)
            yield "".join(f"  {v:>6}" for v in (cell and cell(size, placement, values)) or values)
        yield "\n"
    yield "# Out of bounds values : 0 OK\n"
    yield f"# Avg bus bandwidth    : {sum(busbws) / len(busbws):g} \n"


def log(*arguments, **options):
    return "".join(pieces(*arguments, **options))


def info(text, host="node-a", pid=100, device=0):
    return f"{host}:{pid}:{pid} [{device}] NCCL INFO {text}\n"
