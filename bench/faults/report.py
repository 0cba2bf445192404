"""Prints what a run did and what it found."""

from collections import Counter, defaultdict

from bench.faults.checks import violations
from bench.faults.checks.accounts import accounts
from bench.faults.checks.calls import harmed, succeeded
from bench.faults.checks.holdings import FEWEST_SAMPLES_TO_LEVEL, last_two_thirds, typical
from bench.faults.evidence import Holding, ProcessName, Run, Series
from bench.faults.mix import HEALTHY
from bench.faults.resources import SAMPLE_SECONDS

_POINTS_A_SERIES = 12
_VIOLATIONS_SHOWN = 40


def report(run: Run) -> int:
    """Returns the exit status."""
    _print_calls(run)
    print(f"blows: {_listed(Counter(blow.kind for blow in run.blows)) or 'none'}; {harmed(run)} calls harmed")
    print(*accounts(run), sep="\n")
    for name, series in sorted(run.series.items()):
        if name in run.final.processes or last_two_thirds(series):
            _print_process(run, name, series)
    peak = max((series.peak_megabytes for series in run.series.values()), default=0)
    print(f"highest peak of any process: {peak:.0f} MB")
    found = violations(run)
    print(*found[:_VIOLATIONS_SHOWN], f"seed {run.seed}, {run.variant.name}: {len(found)} violations", sep="\n")
    return 1 if found else 0


def _print_calls(run: Run) -> None:
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for result in run.results:
        records = run.records.get(result.name)
        outcomes[result.kind][records[0].outcome if records else "no record"] += 1
    for kind, counts in outcomes.items():
        print(f"{kind:24}{counts.total():7}  {_listed(counts)}")
    calls = len(run.results)
    faulted = sum(counts.total() for kind, counts in outcomes.items() if kind not in HEALTHY)
    exact = sum(succeeded(result) and result.answer_exact for result in run.results)
    print(f"{calls} calls in {run.seconds:.0f} s, {calls / run.seconds:.0f} a second, {faulted / calls:.1%} faulted")
    print(f"{sum(map(len, run.records.values()))} records, {exact} byte-exact answers")
    for subject, counts in sorted(run.analysis.items()):
        print(f"{subject}: {_listed(counts)}")


def _print_process(run: Run, name: ProcessName, series: Series) -> None:
    samples = series.samples
    step = -(-len(samples) // _POINTS_A_SERIES)
    points = [typical(samples[start : start + step]) for start in range(0, len(samples), step)]
    print(f"{name}: {series.cpu_seconds:.0f} s of CPU; medians of each {step * SAMPLE_SECONDS} s, and the peak")
    peaks = {
        "megabytes": series.peak_megabytes,
        "descriptors": max(sample.descriptors for sample in samples),
        "threads": max(sample.threads for sample in samples),
    }
    for measure, peak in peaks.items():
        print(f"  {measure:12}{''.join(f'{getattr(point, measure):5.0f}' for point in points)}  peak {peak:.0f}")
    if thirds := last_two_thirds(series):
        print(f"  middle third {_described(thirds[0])}; last third {_described(thirds[1])}")
    else:
        print(f"  under {FEWEST_SAMPLES_TO_LEVEL * SAMPLE_SECONDS} s, so too short to show whether it levels off")
    before, after = run.baseline.processes.get(name), run.final.processes.get(name)
    print(f"  at rest: after warm-up {_described(before)}; at the end {_described(after)}")


def _described(holding: Holding | None) -> str:
    if holding is None:
        return "not running"
    return f"{holding.megabytes:.0f} MB, {holding.descriptors} descriptors, {holding.threads} threads"


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())
