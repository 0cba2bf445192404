"""Shows one route's slower watch a record, as the whole Watch does."""

from proxy.diagnose.figures import figures_of
from proxy.diagnose.findings.evidence import evidence_of


def show(watch, record, started_at):
    call = evidence_of(record, started_at, figures_of(record), None)
    if call.is_generation:
        watch.see(call.sample, started_at)
