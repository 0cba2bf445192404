"""Rates times quantities."""

from proxy.model import Cache, Cause
from proxy.pricing.lists import Rates, Unpriced
from proxy.pricing.quantities import Quantities

MILLION = 1_000_000
SEARCHES = "thousand_web_searches"
# The cheapest token costs about a billionth of a dollar, so this drops only the noise of binary fractions.
DECIMAL_PLACES = 12
# Where a price has no rate for the cache, those tokens cost the same as any other input.
AS_INPUT = ("cache_read", "cache_write")
# What was not read from the cache, in the order in which it lies in a prompt.
UNCACHED = ("cache_write_1h", "cache_write", "input")


def dollars(quantities: Quantities, rates: Rates) -> float:
    parts = [
        amount * _rate(name, rates) / (1000 if name == SEARCHES else MILLION)
        for name, amount in quantities.items()
        if amount
    ]
    return round(sum(parts, 0.0), DECIMAL_PLACES)


def dollars_lost(cache: Cache, quantities: Quantities, rates: Rates) -> float | None:
    """What a miss's stranded tokens were billed, less what reading them would have cost.

    Stranded text usually begins where the cached prefix ends, and so is the first to be written. Text that moved lies
    behind whatever grew, at the prompt's end.
    """
    if cache.result != "miss" or cache.stranded_tokens is None or "cache_read" not in rates:
        return None
    left, lost = cache.stranded_tokens, 0.0
    for name in reversed(UNCACHED) if cache.cause is Cause.TEXT_MOVED else UNCACHED:
        if tokens := min(left, quantities[name]):
            lost += tokens * max(0.0, _rate(name, rates) - rates["cache_read"])
            left -= tokens
    return round(lost / MILLION, DECIMAL_PLACES)


def with_premium(rates: Rates, factor: float) -> Rates:
    """A premium on tokens leaves the fee for a search as it is."""
    return {name: rate if name == SEARCHES else rate * factor for name, rate in rates.items()}


def _rate(name: str, rates: Rates) -> float:
    if name in rates:
        return rates[name]
    if name in AS_INPUT and "input" in rates:
        return rates["input"]
    raise Unpriced(f"no rate for {name}")
