"""Is it slow, for whom, and is the cache why?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from grafana.figures import (
    FIRST_TOKEN,
    a_day,
    calls,
    failed_share,
    hit_rate,
    priced_share,
    target,
    under_one_second,
    waits,
    within_target,
)
from grafana.layout import board
from grafana.panels import CALLS_A_SECOND, DOLLARS, NUMBER, SECONDS, SHARE, Line, Panel, figure, graph, percentiles
from grafana.promql import quantile, rate, selector, share, total

PER_TOKEN = "time_per_output_token_seconds"


def build() -> Dashboard:
    sections = {
        "Now": [_now()],
        "Traffic": [_traffic()],
        "Targets": [_targets()],
        "Waiting for output": _waiting(),
        "Generating": [_speed()],
        "Money": [_money()],
    }
    return board("overview", "Overview", "Is it slow, for whom, and is the cache why?", sections)


def _now() -> list[Panel]:
    return [
        figure(
            "Calls",
            "Calls that end each second. With few, the figures beside it rest on few samples.",
            CALLS_A_SECOND,
            calls(),
        ),
        figure(
            "Failed",
            "Calls that ended in an error, a timeout or a broken stream, also inside a 200. Outcomes says which.",
            SHARE,
            failed_share(),
            {0: "green", 0.01: "orange", 0.05: "red"},
        ),
        figure(
            "First token within target",
            "Streams that began within their target, as the alerts judge them. If low, look for the route below.",
            SHARE,
            within_target("first_token"),
            {0: "red", 0.9: "orange", 0.95: "green"},
        ),
        figure(
            "First token, p95",
            "One stream in twenty waits longer than this. If it is high, check the cache hit rate first.",
            SECONDS,
            quantile(95, FIRST_TOKEN),
        ),
        figure(
            "Cache hit rate",
            "Prompt tokens read from the provider's cache, of calls that report it. Prompts and cache explains a fall.",
            SHARE,
            hit_rate(),
        ),
        figure(
            "Tokens a second, p50",
            "The median stream's speed once it has begun. Needs usage. If it is low, open Streaming.",
            NUMBER,
            f"1 / {quantile(50, PER_TOKEN)}",
        ),
    ]


def _traffic() -> list[Panel]:
    return [
        graph(
            "Calls by route",
            "Calls are counted when they end. If latency rises with traffic, suspect a queue or a rate limit upstream.",
            CALLS_A_SECOND,
            Line("{{route}}", calls("route")),
            stacked=True,
        ),
        graph(
            "Outcomes",
            "How calls ended. stream_error and incomplete arrive inside a 200, so check that your client notices "
            "them. For truncated, raise the output limit.",
            CALLS_A_SECOND,
            Line("{{outcome}}", calls("outcome")),
            stacked=True,
        ),
        graph(
            "Failures, retries and abandoned waits",
            "Failures and SDK retries as a share of calls; waits that ended with no token as a share of streams. "
            "A retry hides a failure and adds its time to the wait, so fix the failures first.",
            SHARE,
            Line("failed", failed_share()),
            Line("retries", share(rate("retries_total"), calls())),
            Line("abandoned", share(rate("abandoned_wait_seconds_count"), waits())),
        ),
        graph(
            "Calls in flight",
            "Calls being relayed now. A rise without more traffic means that calls take longer: check first token "
            "and stalls. Ignores the model and tag filters.",
            NUMBER,
            Line("{{route}}", total(selector("requests_in_flight"), "route")),
            stacked=True,
        ),
    ]


def _targets() -> list[Panel]:
    return [
        graph(
            "First token within target by route",
            "Against first_token_target_seconds, or else one second with hidden reasoning left out. A wait abandoned "
            "after the target is a miss. If it falls, run `tokenpulse report` for the reason.",
            SHARE,
            Line("{{route}}", within_target("first_token", "route")),
        ),
        graph(
            "Duration within target by route",
            "Calls, streamed or not, that ended within duration_target_seconds. A route with no such target has no "
            "line. If it falls while first token holds, answers got longer or slower.",
            SHARE,
            Line("{{route}}", within_target("duration", "route")),
        ),
        graph(
            "Duration against its target, p95",
            "Each route's completed calls beside its duration target, which shows the room that is left. Where its "
            "models differ, the longest target is drawn: filter to one model.",
            SECONDS,
            Line("{{route}}", quantile(95, "request_duration_seconds", "route")),
            Line("{{route}} target", target("duration", "route")),
        ),
    ]


def _waiting() -> list[list[Panel]]:
    return [
        [
            graph(
                "Time to first token",
                "From the request to the first text, reasoning or tool call, for streams. If p50 rises as the hit "
                "rate falls, the cache is why. If only p99 rises, suspect a queue upstream. Each dot is a call.",
                SECONDS,
                *percentiles(FIRST_TOKEN, exemplars=True),
            ),
            graph(
                "Cache hit rate by route",
                "Prompt tokens read from the cache, of calls that report it; a route that reports none has no line. "
                "A step down often follows a prompt change. Prompts and cache names the cause.",
                SHARE,
                Line("{{route}}", hit_rate("route")),
            ),
        ],
        [
            graph(
                "First token by route, p95",
                "Shows which route is slow. Filter to it, then narrow by model and tag.",
                SECONDS,
                Line("{{route}}", quantile(95, FIRST_TOKEN, "route")),
            ),
            graph(
                "First token under 1 s by route",
                "The wait as callers feel it, hidden reasoning included, whatever the target. Streams that timed out "
                "or were left before any token count against it, so an outage cannot improve it. If it falls while "
                "the percentiles hold, check abandoned waits. Needs a bucket edge at 1 s.",
                SHARE,
                Line("{{route}}", under_one_second("route")),
            ),
            graph(
                "Time to first visible text",
                "Until the first output that is not reasoning. Where it is far above first token, the wait is "
                "reasoning: lower the effort, or show the reasoning. Each dot is a call.",
                SECONDS,
                *percentiles("time_to_first_text_seconds", exemplars=True),
            ),
        ],
    ]


def _speed() -> list[Panel]:
    return [
        graph(
            "Tokens a second",
            "Each stream's speed once it has begun; higher is better. Needs usage. A fall in all three is the "
            "provider's load or another model. If only the slowest fall, look for stalls in Streaming.",
            NUMBER,
            Line("median", f"1 / {quantile(50, PER_TOKEN)}"),
            Line("slowest 5%", f"1 / {quantile(95, PER_TOKEN)}"),
            Line("slowest 1%", f"1 / {quantile(99, PER_TOKEN)}"),
        ),
        graph(
            "Call duration",
            "Whole time of completed generations, streamed or not. If it rises while first token and speed hold, "
            "answers got longer: ask for shorter ones. Each dot is a call.",
            SECONDS,
            *percentiles("request_duration_seconds", exemplars=True),
        ),
    ]


def _money() -> list[Panel]:
    return [
        graph(
            "Dollars a day by route",
            "What a day would cost at this moment's rate, at list prices or your own. Calls with no price are left "
            "out, so read it with the share beside it. Prompts and cache shows how much of it is lost to misses.",
            DOLLARS,
            Line("{{route}}", a_day("cost_dollars_total", "route")),
            stacked=True,
        ),
        graph(
            "Calls with a price",
            "Of the calls that may be billed. The others were cut off, or have no usage, or a model or a tier that is "
            "not on the price list: add those under `[prices]`.",
            SHARE,
            Line("{{route}}", priced_share("route")),
        ),
    ]
