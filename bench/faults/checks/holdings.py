"""Memory, descriptors and threads level off under load, and return to their baseline after it."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median, quantiles

from bench.faults.evidence import Holding, ProcessName, Run, Series

# The allocator keeps some of what a bomb or a large body made it take.
MARGIN_MEGABYTES_A_PROCESS = 64
# From the middle third of a process's life to the last. In a life of 150,000 calls, this is 250 bytes a call.
LEVEL_MEGABYTES = 12
# A shorter life is mostly the filling of caches.
FEWEST_SAMPLES_TO_LEVEL = 90
# The middle third of a life this many times as long begins no sooner than the last third of the shorter one.
ELDER_LIFE_RATIO = 2


def problems(run: Run) -> Iterator[str]:
    baseline, final = run.baseline, run.final
    if final.in_flight != 0:
        yield f"requests_in_flight is {final.in_flight:g}"
    if final.upstream_connections > baseline.upstream_connections:
        yield f"upstream connections rose from {baseline.upstream_connections} to {final.upstream_connections}"
    if len(final.processes) != len(baseline.processes):
        yield f"{len(final.processes)} processes are left of {len(baseline.processes)}"
    replaced = sum(counters["worker_restarts"] for counters in run.counters)
    if replaced != (killed := sum(blow.kind == "kill_worker" for blow in run.blows)):
        yield f"{replaced} workers were replaced, and {killed} killed"
    for name, holding in final.processes.items():
        yield from _rises(f"at rest, {name}", _baseline_of(run, name), holding, _margin_at_rest(run))
    # Under load, the connections that happen to be open come and go.
    margin = Holding(LEVEL_MEGABYTES, run.concurrency // 2, 0)
    for name, series in run.series.items():
        if thirds := last_two_thirds(series):
            middle, last = thirds
            middle = replace(middle, megabytes=_megabytes_when_filled(run, name))
            yield from _rises(f"under load, {name}", middle, last, margin)


def last_two_thirds(series: Series) -> tuple[Holding, Holding] | None:
    """The levels of the middle third and of the last, or None for a life too short to judge."""
    samples = series.samples
    if len(samples) < FEWEST_SAMPLES_TO_LEVEL:
        return None
    third = len(samples) // 3
    return _level(samples[third:-third]), _level(samples[-third:])


def _level(samples: list[Holding]) -> Holding:
    """Memory is taken at its lowest tenth. A leak raises that too, and the bombs that happen to be in flight do not."""
    return replace(typical(samples), megabytes=quantiles([sample.megabytes for sample in samples], n=10)[0])


def typical(samples: list[Holding]) -> Holding:
    return Holding(
        median(sample.megabytes for sample in samples),
        round(median(sample.descriptors for sample in samples)),
        round(median(sample.threads for sample in samples)),
    )


def _megabytes_when_filled(run: Run, name: ProcessName) -> float:
    """A process may be killed before its caches are full. Those in its role that lived longer show where that ends."""
    life = len(run.series[name].samples)
    elders = [
        series
        for other, series in run.series.items()
        if other == name or (other.role == name.role and len(series.samples) >= ELDER_LIFE_RATIO * life)
    ]
    return max(thirds[0].megabytes for series in elders if (thirds := last_two_thirds(series)))


def _baseline_of(run: Run, name: ProcessName) -> Holding:
    """A process that took another's place is held to the most that one in its role had."""
    peers = [holding for other, holding in run.baseline.processes.items() if other.role == name.role]
    return run.baseline.processes.get(name) or Holding(
        max(peer.megabytes for peer in peers),
        max(peer.descriptors for peer in peers),
        max(peer.threads for peer in peers),
    )


def _margin_at_rest(run: Run) -> Holding:
    # A probe of each replica may be open.
    return Holding(MARGIN_MEGABYTES_A_PROCESS, run.variant.replicas, 0)


def _rises(subject: str, before: Holding, after: Holding, margin: Holding) -> Iterator[str]:
    for measure in ("megabytes", "descriptors", "threads"):
        earlier, later = getattr(before, measure), getattr(after, measure)
        if later > earlier + getattr(margin, measure):
            yield f"{subject}: {measure} rose from {earlier:.0f} to {later:.0f}"
