"""What a call is measured against, besides its own bytes and times."""

from collections.abc import Callable, Sequence

from proxy.model import immutable

# From the time of a read to how long its bytes may have lain unread because the proxy itself was held up.
Lateness = Callable[[float], float]


def never_late(at: float) -> float:
    return 0.0


@immutable
class Yardsticks:
    gap_edges: Sequence[float]
    stall_seconds: float
    first_token_stall_seconds: float
