"""How often each kind of call comes, in calls of a hundred thousand."""

from functools import cache
from itertools import accumulate
from random import Random

from bench.faults.egress import EGRESS_FAULTS
from bench.faults.variants import Variant

# Most calls are healthy, so that a fault has neighbours to harm.
HEALTHY = {"streamed": 50_000, "unstreamed": 15_000, "compressed": 5000, "large": 50}
# These leave every connection sound, and cost no more than a healthy call.
_BAD_CONTENT = {"upstream_refuses": 9000, "garbage_events": 6000, "garbage_request_body": 4000, "garbage_coding": 2000}
# These cost a new connection or two.
_BREAKS = {
    "upstream_breaks": 4000,
    "leaves_upload": 1000,
    "leaves_before_headers": 1000,
    "leaves_mid_stream": 1500,
    "client_half_closes": 700,
    "stale_racing": 1000,
    "garbage_request_head": 500,
    "garbage_request_chunk": 500,
    "garbage_answer_head": 500,
    "garbage_answer_chunk": 500,
}
# A TLS handshake costs each end as much as several calls, so over TLS they are this many times rarer.
_RARER_OVER_TLS = 3
# These wait for a timeout or for their turn, or move megabytes. Each still comes hundreds of times in a million.
_DEAR = {
    "upstream_stalls": 300,
    "upload_stalls": 200,
    "stale": 80,
    "upstream_drops_upload": 100,
    "early_refusal": 40,
    "slow_reader": 30,
    "stuck_reader": 30,
    "request_bomb": 30,
    "answer_bomb": 30,
}
# Over HTTP/2 these would end other calls too, so they take turns on a route of their own, which limits their number.
OF_A_WHOLE_CONNECTION = {
    "connection_breaks": 300,
    "garbage_answer_head": 200,
    "garbage_answer_chunk": 200,
    "goaway_crosses": 200,
}
_HTTP2 = OF_A_WHOLE_CONNECTION | {"goaway": 500}
_EGRESS = dict.fromkeys(EGRESS_FAULTS, 300)
# The first calls go through every kind this many times, so that even a short run misses none.
_OPENING_ROUNDS = 2


def weights(variant: Variant) -> dict[str, int]:
    """The kinds of call that the variant can have."""
    rarer = _RARER_OVER_TLS if variant.tls_upstream or variant.tls_listener else 1
    everywhere = HEALTHY | _BAD_CONTENT | {kind: weight // rarer for kind, weight in _BREAKS.items()} | _DEAR
    return everywhere | (_HTTP2 if variant.http2 else {}) | (_EGRESS if variant.egress else {})


def opening_calls(variant: Variant) -> int:
    return len(_odds(variant)[0]) * _OPENING_ROUNDS


def kind_of(variant: Variant, number: int, random: Random) -> str:
    kinds, running_totals = _odds(variant)
    if number < opening_calls(variant):
        return kinds[number % len(kinds)]
    return random.choices(kinds, cum_weights=running_totals)[0]


@cache
def _odds(variant: Variant) -> tuple[list[str], list[int]]:
    by_kind = weights(variant)
    return list(by_kind), list(accumulate(by_kind.values()))
