"""Judging rccl-tests. A pass needs complete, validated runs with correct values and bandwidth."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from imagebuild.checks import networks
from imagebuild.checks.rccl_tests.formats import Format, detect
from imagebuild.checks.rccl_tests.reader import MAX_ROWS, Reader
from imagebuild.checks.rccl_tests.result_file import ResultFile
from imagebuild.checks.rccl_tests.run import RunSoFar
from imagebuild.results.measurement import Measurement

_MAX_REASONS = 20
_OVER_TCP = "libfabric fell back to its provider {}: no RDMA NIC was used"


@dataclass(frozen=True)
class Requirements:
    """What a run must show, besides being complete and correct."""

    min_busbw: float = 0
    networks: tuple[str, ...] = ()
    """Every rank must have used one of these."""
    hosts: int = 0
    ranks: int = 0
    any_provider: bool = False
    """Whether a network counts as used even if libfabric carried it over TCP."""

    @property
    def refuses_tcp_provider(self) -> bool:
        return bool(self.networks) and "Socket" not in self.networks and not self.any_provider

    @classmethod
    def of_check(cls, env: Mapping[str, str], *, fabric: bool) -> "Requirements":
        """Read the requirements from a check's variables: rccl-tests' options and its GPUs."""
        floors = env.get("OPTION_FABRIC_MIN_BUSBW" if fabric else "OPTION_MIN_BUSBW", "")
        targets = (env.get("GPU_TYPES") or env.get("GPU_TARGETS", "")).split(";")
        architectures = [target.split(":")[0] for target in targets]
        floor = _floor(floors, env.get("EACH", ""), architectures)
        if not fabric:
            gpus = env.get("OPTION_GPUS", "0").replace("all", env.get("GPU_COUNT", "0"))
            return cls(floor, ranks=int(gpus) if gpus.isdigit() else 0)
        return cls(
            floor,
            networks.demanded(env),
            hosts=int(env.get("OPTION_NODES", "2")),
            any_provider=networks.VARIABLE not in env,
        )


def judge(lines: Iterable[str], requirements: Requirements | None = None) -> Measurement:
    """Judge the lines of a log or of a result file."""
    kind, lines = detect(lines)
    log = ResultFile(lines, kind) if kind in (Format.JSON, Format.CSV) else Reader(lines)
    requirements = requirements or Requirements()
    messages = log.messages
    reasons = [*messages.failures, *_missing_parts(log)]
    notes: list[str] = []
    for number, run in enumerate(log.runs, 1):
        name = _heading(number, run) if len(log.runs) > 1 else ""
        reasons += (name + reason for reason in (*run.reasons(), *_unmet(run, requirements)))
        notes += (name + note for note in run.notes)
        if run.is_alone:
            notes.append(f"{name}one rank: nothing was communicated, so algbw is what was judged")
    if sum(len(run.rows) for run in log.runs) == MAX_ROWS:
        notes.insert(0, f"every row was judged, but only the first {MAX_ROWS:,} are reported")

    used = Counter(messages.networks.values())
    if requirements.networks:
        reasons += _wrong_networks(log, used, requirements)
    if any(len(run.hosts) > 1 for run in log.runs):
        if "Socket" in used and not requirements.networks:
            notes.append("RCCL fell back to TCP sockets: no RDMA NIC was used")
        if messages.tcp_provider and not requirements.refuses_tcp_provider:
            notes.append(_OVER_TCP.format(messages.tcp_provider))
    if len(reasons) > _MAX_REASONS:
        reasons = [*reasons[:_MAX_REASONS], f"and {len(reasons) - _MAX_REASONS} more"]
    runs = [run.summary() for run in log.runs]
    averages = (run.avg_busbw for run in reversed(runs) if run.avg_busbw is not None)
    return Measurement(
        verdict="fail" if reasons else "pass",
        reasons=reasons,
        causes=list(messages.causes) if reasons else [],
        notes=notes[:_MAX_REASONS],
        avg_busbw=next(averages, None),
        peak_busbw=_highest(run.peak_busbw for run in runs),
        peak_algbw=_highest(run.peak_algbw for run in runs),
        runs=runs,
        rows=[row.reported(number) for number, run in enumerate(log.runs) for row in run.rows],
        rccl_version=messages.version,
        rccl_path=messages.path,
        gpu_models=sorted({model for run in log.runs for model in run.gpu_models}),
        net=", ".join(name for name, _ in used.most_common(5)) or None,
    )


def summary(measurement: Measurement) -> str:
    """Describe a measurement that passed, in one line."""
    run, rows = measurement.by_run()[-1]
    if run.ranks == 1:
        return f"one rank, so nothing was communicated; peak algbw {run.peak_algbw:g} GB/s"
    over = f", over {measurement.net}" if run.hosts > 1 and measurement.net else ""
    figures = f"peak bus bandwidth {run.peak_busbw:g} GB/s"
    if run.avg_busbw is not None:
        figures += f", average {run.avg_busbw:g}"
    return f"{len(rows)} rows on {run.ranks or 'some'} ranks{over}; {figures}"


def _floor(floors: str, collective: str, targets: Iterable[str]) -> float:
    """Return the lowest bandwidth floor among these GPU targets, or 0 if none has one.

    For each target, a floor for COLLECTIVE/TARGET overrides one for TARGET alone.
    """
    pairs = (word.replace("_", "-").partition("=") for word in floors.split())
    stated = {subject: float(value) for subject, _, value in pairs}
    found = (stated.get(f"{collective}/{target}", stated.get(target)) for target in targets)
    return min((floor for floor in found if floor is not None), default=0)


def _heading(number: int, run: RunSoFar) -> str:
    return f"run {number} ({run.collective}): " if run.collective else f"run {number}: "


def _missing_parts(log: Reader | ResultFile) -> Iterator[str]:
    """Yield what the text as a whole lacks: any run at all, or ranks that RCCL knows of."""
    listed = max((run.ranks for run in log.runs), default=0)
    is_explained = isinstance(log, ResultFile) and log.messages.failures
    if not log.runs and not is_explained:
        yield "the log holds no rccl-tests run: no header, no rows and no footer"
    elif 0 < listed < log.messages.ranks:
        yield f"incomplete: it lists {listed} ranks, but RCCL says that it had {log.messages.ranks}"


def _unmet(run: RunSoFar, requirements: Requirements) -> Iterator[str]:
    """Yield each requirement on bandwidth, nodes or GPUs that the run does not meet."""
    peak = run.summary().peak_busbw
    if peak is None:
        return
    if peak < requirements.min_busbw:
        floor = requirements.min_busbw
        yield f"the peak bus bandwidth, {peak:g} GB/s, is below the floor of {floor:g}"
    if run.host_count < requirements.hosts:
        nodes = f"{run.host_count} of {requirements.hosts} nodes"
        yield f"it ran on {nodes}: were the ranks joined by MPI?"
    if run.ranks < requirements.ranks:
        yield f"it ran on {run.ranks} of {requirements.ranks} GPUs"


def _wrong_networks(
    log: Reader | ResultFile, used: Counter[str], requirements: Requirements
) -> Iterator[str]:
    if isinstance(log, ResultFile):
        yield "a result file does not say which network was used: judge the run's log"
        return
    expected = " or ".join(requirements.networks)
    for name, count in used.items():
        if name not in requirements.networks:
            yield f"{count} of the ranks used the network {name}, and not {expected}"
    ranks = max((run.ranks for run in log.runs), default=1)
    if used.total() < max(ranks, 1):
        yield f"only {used.total()} of {ranks} ranks say which network they used (NCCL_DEBUG=INFO)"
    if log.messages.tcp_provider and requirements.refuses_tcp_provider:
        yield _OVER_TCP.format(log.messages.tcp_provider)


def _highest(figures: Iterable[float | None]) -> float | None:
    return max((figure for figure in figures if figure is not None), default=None)
