"""What the recorder needs to price a call, beside its record."""

from dataclasses import dataclass, field
from operator import attrgetter

from proxy.dialects.charges import Charges, SpecialService
from proxy.dialects.prompt import Prompt
from proxy.model import COMPLETED, Call, immutable
from proxy.observe.response import ResponseObserver


@dataclass(slots=True)
class Order:
    """What the request says of its bill."""

    # Of the route's first upstream.
    host: str = ""
    asks_for: SpecialService = field(default_factory=SpecialService)
    # The lifetimes that its cache breakpoints ask for, as a segment holds them. None if the prompt was not read.
    breakpoint_ttls: frozenset[int] | None = None

    def note_breakpoints(self, prompt: Prompt) -> None:
        if not prompt.too_large:
            self.breakpoint_ttls = frozenset(map(attrgetter("breakpoint_ttl"), prompt.segments)) - {0}


@immutable
class Billing:
    order: Order
    charges: Charges
    # A hosted tool ran that may have a fee, and the answer does not count its uses.
    has_uncounted_fees: bool = False
    # The counts are sums over several passes of the model, so the length of any one prompt is unknown.
    several_passes: bool = False


def billing_of(call: Call, order: Order, response: ResponseObserver | None) -> Billing | None:
    """None unless the answer's final counts were read, and could all be true."""
    # A generation can be retrieved any number of times, and is paid for once.
    if response is None or (reader := response.reader) is None or response.retrieved:
        return None
    if response.lost_its_end or not (reader.ended or call.outcome in COMPLETED):
        return None
    reported, kept = reader.usage(), call.usage
    if (reported.cache_read_tokens, reported.cache_write_tokens) != (kept.cache_read_tokens, kept.cache_write_tokens):
        return None
    clues = reader.cache_clues()
    several_passes = clues.ran_hosted_tools or clues.edited_by == "compaction"
    return Billing(order, reader.charges, reader.has_uncounted_fees(), several_passes)
