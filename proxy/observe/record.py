"""Puts what is known of a call into its record. The recorder adds only the cache verdict and the cost."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from proxy.dialects.base import Dialect, Parameters
from proxy.model import COMPLETED, Buffering, Call, Outcome, Targets, Timing, UpstreamReason
from proxy.observe.request import Caller
from proxy.observe.response import ResponseObserver

# When more of an answer than this came in one burst, its pace is that of the hop which held it, not the model's.
PACE_HIDING_BURST_SHARE = 0.5


def no_targets(model: str | None) -> Targets:
    return Targets()


@dataclass(slots=True)
class Admission:
    """What is known of a call from the moment that its head arrives. The pipeline fills in the last three fields."""

    id: str
    route: str
    started_at: float  # Unix time
    in_flight: int = 1
    upstream_host: str = ""
    upstream_port: int | None = None
    # By the model, which is known only once the body has been read.
    targets: Callable[[str | None], Targets] = no_targets
    # The response header in which someone else's balancer names the replica.
    upstream_header: str | None = None
    # Whether the call will have a span.
    traced: bool = True


@dataclass(slots=True)
class Transfer:
    """What the relay learns of a call without reading its bytes. Times count from the arrival of its head."""

    status: int | None = None
    upstream: str | None = None
    upstream_reason: UpstreamReason | None = None
    upload_seconds: float | None = None
    connect_seconds: float | None = None
    headers_seconds: float | None = None
    client_wait_seconds: float = 0.0
    proxy_wait_seconds: float = 0.0
    duration_seconds: float = 0.0
    # How the transfer ended, if not cleanly, and why in our own words.
    interruption: Outcome | None = None
    error: str | None = None
    # Some of the answer never left for the client, so even a whole answer was not delivered.
    undelivered: bool = False


def record_of_transfer(admission: Admission, transfer: Transfer) -> Call:
    """The least that every call gets. Nothing in it was read from a body."""
    started_at = datetime.fromtimestamp(admission.started_at, UTC).isoformat(timespec="milliseconds")
    return Call(
        id=admission.id,
        started_at=started_at.replace("+00:00", "Z"),
        route=admission.route,
        upstream=transfer.upstream,
        upstream_reason=transfer.upstream_reason,
        status=transfer.status,
        outcome=transfer.interruption or (Outcome.HTTP_ERROR if (transfer.status or 0) >= 400 else Outcome.OK),
        error=transfer.error,
        in_flight=admission.in_flight,
        timing=Timing(
            upload_seconds=_rounded(transfer.upload_seconds),
            connect_seconds=_rounded(transfer.connect_seconds),
            headers_seconds=_rounded(transfer.headers_seconds),
            client_wait_seconds=round(transfer.client_wait_seconds, 6),
            proxy_wait_seconds=round(transfer.proxy_wait_seconds, 6),
            duration_seconds=round(transfer.duration_seconds, 6),
        ),
    )


def add_request(call: Call, caller: Caller, dialect: Dialect, parameters: Parameters) -> None:
    call.tag = caller.tag
    call.session = caller.session
    call.release = caller.release
    call.run = caller.session or caller.trace_id
    call.attempt = caller.attempt
    call.trace_id = caller.trace_id
    call.dialect = dialect.name
    call.generation = dialect.generates
    call.model = parameters.model
    call.streamed = bool(parameters.stream)
    call.stream_requested = parameters.stream
    call.max_output_tokens = parameters.max_output_tokens
    call.reasoning_effort = parameters.reasoning_effort


def answer_fields(response: ResponseObserver, transfer: Transfer, timing: Timing) -> dict[str, object]:
    """`timing` is the transfer's, to which the times of the output are added."""
    output, reader, usage = response.timing, response.reader, response.usage()
    outcome = response.outcome(transfer.interruption)
    if transfer.undelivered and transfer.interruption and outcome in COMPLETED:
        outcome = transfer.interruption
    # A reasoning count that was dropped as impossible still shows that there was reasoning.
    reported = reader.usage() if reader and not response.blind else usage
    reasoning = output.reasoning_view(reported, reader.reasoning_characters) if reader else None
    buffering = response.buffering(reasoning, transfer.duration_seconds)
    if response.retrieved and response.streamed:
        buffering = Buffering(reason="a resumed stream begins with what was already written")
    pace_is_hidden = buffering.pattern is not None and (buffering.largest_burst_share or 0) > PACE_HIDING_BURST_SHARE
    counts_agree = reported.reasoning_tokens == usage.reasoning_tokens
    per_token = None
    if reader and counts_agree and not (reader.several_choices or pace_is_hidden or response.retrieved):
        per_token = output.per_output_token(usage, reasoning, reader.unpaced_tokens)
    start_is_known = response.first_token_known and not response.retrieved
    was_timed = reader is not None and response.streamed and not response.blind
    fields: dict[str, object] = {
        "streamed": response.streamed,
        "outcome": outcome,
        "error": None if outcome in COMPLETED else transfer.error,
        "provider_request_id": response.request_id,
        "reasoning": reasoning if response.streamed else None,
        "stalled": response.stalled(transfer.duration_seconds, transfer.client_wait_seconds),
        "timing": Timing(
            upload_seconds=timing.upload_seconds,
            connect_seconds=timing.connect_seconds,
            headers_seconds=timing.headers_seconds,
            client_wait_seconds=timing.client_wait_seconds,
            proxy_wait_seconds=timing.proxy_wait_seconds,
            duration_seconds=timing.duration_seconds,
            first_token_seconds=_rounded(output.first_token) if start_is_known else None,
            first_text_seconds=_rounded(output.first_text) if start_is_known else None,
            last_token_seconds=None if response.blind else _rounded(output.last_token),
            per_output_token_seconds=None if per_token is None else round(per_token, 9),
            longest_gap_seconds=None if response.blind else _rounded(output.longest_gap),
            tool_wait_seconds=_rounded(output.tool_wait) if was_timed else None,
        ),
        "usage": usage,
        "buffering": buffering,
        "gaps": output.gaps(),
        "timeline": output.timeline(),
        "silences": output.silences.longest() if response.streamed else (),
    }
    if response.deferred:
        fields["generation"] = False
    if reader:
        fields |= {"server": reader.server, "served_model": reader.served_model}
    return fields


def _rounded(seconds: float | None) -> float | None:
    """To the microsecond, which is finer than any clock reading here is true."""
    return None if seconds is None else round(seconds, 6)
