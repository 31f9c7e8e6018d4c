"""rccl-tests result files, and logs of each format in the pieces that the program prints."""

import json

from tests.support.project import ROOT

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


def records(ranks=8, speed=1.0, name="AllReduce", types=("float",), mpi=True):
    """Return what `-Z` writes for the run that `log` prints, as a list of dictionaries."""
    if mpi:
        where = {"nodes": 1, "ranks": ranks, "ranksPerNode": ranks, "gpusPerRank": 1}
    else:
        where = {"gpus": ranks}
    found = []
    for type_name in types:
        for size in SIZES:
            time, algbw, busbw = _figures(size, ranks, speed)
            for in_place in (0, 1):
                what = {"size": size, "type": type_name, "redop": "sum", "inPlace": in_place}
                result = {"time": time, "algBw": algbw, "busBw": busbw, "wrong": "0"}
                found.append({"numCycle": 0, "name": name, **where, **what, **result})
    return found


def as_array(records):
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


def as_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def as_csv(records, separator=","):
    """Write records as CSV, with the header of an MPI build that leaves out `nodes`."""
    renamed = {"name": "collective", "wrong": "#wrong", "numCycle": "numCycle"}
    header = [renamed.get(key, key.lower()) for key in records[0] if key != "nodes"]
    lines = [header, *(map(json.dumps, record.values()) for record in records)]
    return "".join(f"{separator.join(line)}\n" for line in lines)


def report(processes=8, gpus=1, speed=1.0, sizes=SIZES, env=("NCCL_DEBUG=WARN",)):
    """Return what `-J` writes for the run that `log` prints, as a dictionary."""
    results = []
    for size in sizes:
        time, algbw, busbw = _figures(size, processes * gpus, speed)
        group = {"time": time, "alg_bw": algbw, "bus_bw": busbw, "nwrong": 0.0}
        head = {"size": size, "count": size // 4, "type": "float", "redop": "sum", "root": "    -1"}
        results.append({**head, "out_of_place": dict(group), "in_place": dict(group)})
    average = sum(result["in_place"]["bus_bw"] for result in results) / len(results)
    return {
        "version": 1,
        "start_time": "2026-01-02 03:04:05",
        "args": ["/opt/bin/all_reduce_perf", "-J", "out.json"],
        "env": list(env),
        "rccl_version": 22707,
        "config": {
            "nthreads": 1,
            "ngpus": gpus,
            "minimum_bytes": sizes[0],
            "maximum_bytes": sizes[-1],
            "step_factor": 2,
            "validation": 1,
            "devices": [
                {"rank": process * gpus, "group": 0, "hostname": "node-a"}
                for process in range(processes)
            ],
        },
        "results": results,
        "out_of_bounds": {"count": 0, "okay": "true"},
        "average_bus_bandwidth": {"bandwidth": round(average, 6), "okay": "unchecked"},
        "errors": [""],
        "end_time": "2026-01-02 03:04:06",
    }


def public_samples():
    """List the index entries of the real logs, if they are in a folder beside the project."""
    return [
        entry | {"path": index.with_name(entry["file"])}
        for index in sorted(ROOT.parent.glob("shared/rccl-logs*/index.json"))
        for entry in json.loads(index.read_text())["logs"]
    ]


def _figures(size, ranks, speed):
    time = (20 + size / 200e3) / speed
    algbw = size / time / 1e3
    return round(time, 6), round(algbw, 6), round(algbw * 2 * (ranks - 1) / ranks, 6)
