"""What one call cost."""

from typing import Literal

from msgspec import Struct

from proxy.diagnose.figures import NO_USAGE
from proxy.diagnose.money.billable import NANODOLLARS, is_billable, nanodollars_of
from proxy.diagnose.record import Cache, Cost, Record

_NO_COST = Cost()

CacheUse = Literal["miss", "no_miss", "unknown"]


class Charge(Struct, frozen=True, gc=False):
    nanodollars: int | None
    # None unless it is a miss that could be priced.
    nanodollars_lost: int | None
    cache: CacheUse
    # It has its token counts and still no price, which is what `[prices]` mends.
    lacks_rates: bool


def charge_of(record: Record) -> Charge | None:
    """None for a call that needs no price."""
    cost = record.cost if isinstance(record.cost, Cost) else _NO_COST
    spent = nanodollars_of(cost.dollars)
    input_tokens = (record.usage or NO_USAGE).input_tokens
    if not is_billable(spent, record.outcome, record.model, record.is_generation, input_tokens):
        return None
    result = record.cache.result if isinstance(record.cache, Cache) else None
    cache: CacheUse = "miss" if result == "miss" else "no_miss" if result in ("hit", "cold") else "unknown"
    lost = nanodollars_of(cost.dollars_lost) if cache == "miss" else None
    # A record from before calls were priced has no `cost`, and no setting would give it one.
    lacks_rates = cost.dollars is None and cost is not _NO_COST and _has_its_counts(record)
    return Charge(spent, lost, cache, lacks_rates)


def dollars_of(charge: Charge | None) -> float | None:
    return None if charge is None or charge.nanodollars is None else in_dollars(charge.nanodollars)


def in_dollars(nanodollars: float) -> float:
    return round(nanodollars) / NANODOLLARS


def _has_its_counts(record: Record) -> bool:
    usage = record.usage or NO_USAGE
    return usage.input_tokens is not None and (usage.output_tokens is not None or not record.is_generation)
