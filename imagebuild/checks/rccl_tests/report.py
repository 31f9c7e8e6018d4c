"""The report that `-J` writes.

Its `env` holds the whole environment, and is never read. Its `errors` may quote a variable,
so they are not shown either.
"""

import math
import re
from dataclasses import replace

from imagebuild.checks.rccl_tests import fields
from imagebuild.checks.rccl_tests.fields import Damaged, Fields
from imagebuild.checks.rccl_tests.messages import Messages
from imagebuild.checks.rccl_tests.ranks import RANKS_THAT_FIT
from imagebuild.checks.rccl_tests.rows import RawRow, RawTiming
from imagebuild.checks.rccl_tests.run import RunSoFar

_PROGRAM = re.compile(r"(?:.*/)?([a-z_]{1,30})_perf(?:_mpi)?")
_PLACEMENTS = {"out_of_place": "out-of-place", "in_place": "in-place"}
_AVERAGE_KEYS = {"average_bus_bandwidth": "bandwidth", "average_bus_bandwidith": "bandwidith"}
"""The first versions of the report misspell both keys."""
_FITS_ANY_GPU = 1 << 30
_MAX_RANKS = 1_000_000


def is_report(found: Fields) -> bool:
    """Tell whether a JSON object is a whole report, and not a single record."""
    return any(name in found for name in ("config", "results", "env"))


def read(report: Fields, messages: Messages, rows_to_keep: int) -> RunSoFar:
    """Read a report's run, and add its errors and its version to `messages`."""
    config = fields.section(report, "config")
    run = RunSoFar(_collective(report), _parameters(config))
    _read_devices(config, run)
    _read_footer(report, run)
    rows = [_row(result) for result in fields.sections(report, "results")]
    _allow_for_memory(rows, run)
    groups = max((len(row.timings) for row in rows), default=0)
    for number, row in enumerate(rows):
        run.add(row, keep=number < rows_to_keep)
        if not row.timings or len(row.timings) < groups:
            run.broken_rows += 1
    _read_ending(report, messages)
    messages.version = _version(report) or messages.version
    return run


def _collective(report: Fields) -> str | None:
    arguments = report.get("args")
    if isinstance(arguments, list) and arguments:
        program = _PROGRAM.fullmatch(str(arguments[0]))
        return program[1] if program else None
    return None


def _parameters(config: Fields) -> dict[str, str]:
    """Return the configuration under the names that a log's parameters have."""
    by = "factor" if "step_factor" in config else "bytes"
    numbers = {
        "threads": fields.integer(config, "nthreads", least=1),
        "gpus": fields.integer(config, "ngpus", least=1),
        "min": fields.integer(config, "minimum_bytes"),
        "max": fields.integer(config, "maximum_bytes"),
        "step": fields.integer(config, f"step_{by}"),
        "validation": fields.integer(config, "validation"),
    }
    return {name: str(number) for name, number in numbers.items()} | {"by": by}


def _read_devices(config: Fields, run: RunSoFar) -> None:
    for device in fields.sections(config, "devices"):
        rank = fields.integer(device, "rank")
        if rank >= _MAX_RANKS:
            raise Damaged(f"'rank' is not below {_MAX_RANKS:,}")
        run.roll.groups[rank] = fields.integer(device, "group") if "group" in device else 0
        run.hosts.add(str(device.get("hostname")))
    # Most versions list only the first device of each process.
    has_only_firsts = all(rank % run.per_process == 0 for rank in run.roll.groups)
    run.roll.is_shortened = has_only_firsts or run.per_process > RANKS_THAT_FIT
    run.ranks = run.roll.count(run.per_process)


def _read_footer(report: Fields, run: RunSoFar) -> None:
    if "out_of_bounds" in report:
        footer = fields.section(report, "out_of_bounds")
        run.out_of_bounds = (fields.integer(footer, "count"), _outcome(footer))
    for name, key in _AVERAGE_KEYS.items():
        if name in report:
            footer = fields.section(report, name)
            run.average = (fields.number(footer, key), _outcome(footer))


def _outcome(footer: Fields) -> str:
    """Return a footer's `okay` as the word that a log has there."""
    okay = str(fields.required(footer, "okay")).lower()
    return {"true": "OK", "unchecked": ""}.get(okay, "FAILED")


def _row(result: Fields) -> RawRow:
    timings = tuple(
        _timing(placement, fields.section(result, key))
        for key, placement in _PLACEMENTS.items()
        if result.get(key) is not None
    )
    return RawRow(
        size=fields.integer(result, "size"),
        count=fields.integer(result, "count"),
        type=fields.word(result, "type"),
        redop=fields.word(result, "redop") if result.get("redop") else None,
        root=fields.integer(result, "root", least=-1) if "root" in result else None,
        timings=timings,
    )


def _timing(placement: str, group: Fields) -> RawTiming:
    return RawTiming(
        placement,
        fields.number(group, "cpu_time" if "cpu_time" in group else "time"),
        fields.number(group, "alg_bw"),
        fields.number(group, "bus_bw"),
        fields.wrong_values(group, "nwrong"),
    )


def _allow_for_memory(rows: list[RawRow], run: RunSoFar) -> None:
    """Expect fewer sizes of a run that left out those too large for its GPUs.

    Only the log says that this happened. In a report, the sizes that are left out must be large,
    and the footer's average must be that of the rows that are there.
    """
    busbws = [timing.busbw for row in rows for timing in row.timings]
    if not (busbws and run.average and run.parameters):
        return
    largest = max(row.size for row in rows)
    step = int(run.parameters["step"])
    next_size = largest * step if run.parameters["by"] == "factor" else largest + step
    average_matches = math.isclose(sum(busbws) / len(busbws), run.average[0], abs_tol=1e-5)
    # A size may be a little less than was asked for, so that it divides among the ranks.
    reduced = replace(run, reduced_max=(largest + next_size) // 2)
    if (
        average_matches
        and next_size > _FITS_ANY_GPU
        and (reduced.sizes() or 0) < (run.sizes() or 0)
    ):
        run.reduced_max = reduced.reduced_max
        run.notes.append(f"it stops at size {largest}, as when the GPUs have no room for more")


def _read_ending(report: Fields, messages: Messages) -> None:
    """Add failures for a missing end, for errors, and for any other check that failed."""
    for name, footer in report.items():  # forks add checks of their own
        if name in ("out_of_bounds", *_AVERAGE_KEYS) or not isinstance(footer, dict):
            continue
        if "okay" in footer and _outcome(footer) == "FAILED":
            messages.failures["the report has a further check whose 'okay' is not true"] = None
    errors = report.get("errors")
    if not isinstance(errors, list) or not report.get("end_time"):
        messages.failures["incomplete: the report lacks its 'errors' or its 'end_time'"] = None
        return
    for error in errors:
        if str(error).strip():
            messages.failures["the report holds an error: read its 'errors'"] = None
            messages.read_cause(str(error)[:2000])


def _version(report: Fields) -> str | None:
    """Spell out a version code: 22707 is 2.27.7, and the older 2804 is 2.8.4."""
    try:
        code = fields.integer(
            report, "rccl_version" if "rccl_version" in report else "nccl_version"
        )
    except Damaged:
        return None
    if not 1000 <= code < 1_000_000:
        return None
    major, rest = divmod(code, 10_000 if code >= 10_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"
