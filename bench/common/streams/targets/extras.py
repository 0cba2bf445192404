"""tokenpulse with one of the features that are off by default, so that the cost of each is known."""

import time
from importlib.util import find_spec

from bench.common.apis import OPENAI
from bench.common.metrics_page import total
from bench.common.streams.client import Tally
from bench.common.streams.targets.base import Site
from bench.common.streams.targets.tokenpulse import Tokenpulse
from bench.common.streams.upstream import TRACES_PATH
from bench.common.usage import ProcessTree

# OpenTelemetry sends a batch every five seconds, which could fall outside a short window.
_SPAN_BATCH_MILLISECONDS = 500
_SPAN_WAIT_SECONDS = 5
_REPLICAS = 4
# What a record gives as its `upstream_reason` when the prompt was read.
REASONS_BY_PROMPT = ("prefix", "soonest", "spread")


class TokenpulseWithSpans(Tokenpulse):
    """The upstream also plays the collector."""

    def missing(self) -> str | None:
        return None if find_spec("opentelemetry") else "the extra otlp is not installed"

    def variables(self, site: Site) -> dict[str, str]:
        return super().variables(site) | {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": site.upstream_url + TRACES_PATH,
            "OTEL_BSP_SCHEDULE_DELAY": str(_SPAN_BATCH_MILLISECONDS),
        }

    def await_readiness(self, site: Site, pid: int) -> None:
        """Its exporting process is still importing when it begins to listen."""
        ProcessTree(pid).await_rest()

    def audit_analysis(self, site: Site, tally: Tally) -> list[str]:
        problems, deadline = super().audit_analysis(site, tally), time.monotonic() + _SPAN_WAIT_SECONDS
        while (
            sent := total(self.metrics(site), "tokenpulse_spans_total", result="exported") or 0
        ) < tally.completed_calls:
            if time.monotonic() > deadline:
                return [*problems, f"it sent {sent} spans for {tally.completed_calls} calls"]
            time.sleep(_SPAN_BATCH_MILLISECONDS / 1000)
        return problems


class TokenpulseAddingUsage(Tokenpulse):
    """Its clients do not ask for usage, so the counts that the audit finds in its log are its own doing."""

    apis = (OPENAI,)
    clients_ask_for_usage = False

    def variables(self, site: Site) -> dict[str, str]:
        return super().variables(site) | {"TOKENPULSE_ADD_USAGE": "true"}


class TokenpulseWithReplicas(Tokenpulse):
    """The upstream plays every replica, each under its own path."""

    def variables(self, site: Site) -> dict[str, str]:
        replicas = ",".join(f"{site.upstream_url}/{number}" for number in range(_REPLICAS))
        return {**site.environment, "TOKENPULSE_UPSTREAMS": replicas}

    def audit_analysis(self, site: Site, tally: Tally) -> list[str]:
        problems = super().audit_analysis(site, tally)
        page = self.metrics(site)
        routed = sum(total(page, "tokenpulse_replica_requests_total", reason=each) or 0 for each in REASONS_BY_PROMPT)
        if routed < tally.completed_calls:
            problems.append(f"it routed {routed} of {tally.completed_calls} calls by their prompts")
        return problems
