"""Splits a call's counts into what is billed at each rate. A count that is missing is zero only where that is known."""

from proxy.cache.judging.materiality import MIN_STRANDED_TOKENS
from proxy.cache.judging.rules import Rule
from proxy.dialects.charges import Charges
from proxy.dialects.prompt import TTL_SECONDS
from proxy.model import Call
from proxy.observe.billing import Billing
from proxy.pricing.lists import Rates, Unpriced

# A rate's name to the tokens, or searches, that it applies to. No token is counted twice.
Quantities = dict[str, int]

# These APIs leave out a cache count that is zero.
OMIT_ZEROS = ("gemini", "bedrock")
# The ways of caching in which writes have a price. Other models never count them, whatever a gateway's list says.
PAID_WRITES = ("breakpoints", "message_ends")


def quantities_of(call: Call, billing: Billing, rule: Rule, rates: Rates) -> Quantities:
    charges = billing.charges
    usage = charges.billed_usage or call.usage
    output = usage.output_tokens if call.generation else usage.output_tokens or 0
    if usage.input_tokens is None or output is None:
        raise Unpriced("no usage")
    read, written = (0, 0) if charges.billed_usage else _cache_counts(call, billing, rule, rates)
    hour_writes = _hour_writes(written, billing, rates)
    audio, cached_audio = _input_audio(charges, read)
    output_audio, output_image = _output_media(charges, rates)
    quantities = {
        "input": usage.input_tokens - read - written - (audio - cached_audio),
        "input_audio": audio - cached_audio,
        "cache_read": read - cached_audio,
        "cache_read_audio": cached_audio,
        "cache_write": written - hour_writes,
        "cache_write_1h": hour_writes,
        "output": output - output_audio - output_image,
        "output_audio": output_audio,
        "output_image": output_image,
        "thousand_web_searches": charges.web_searches or 0,
    }
    if min(quantities.values()) < 0:
        raise Unpriced("a part is larger than its whole")
    return quantities


def _cache_counts(call: Call, billing: Billing, rule: Rule, rates: Rates) -> tuple[int, int]:
    """The tokens read and written. Where there is no rate for them they cost the same as any, and need no count."""
    read = call.usage.cache_read_tokens if call.cache.cached_tokens is None else call.cache.cached_tokens
    written = call.usage.cache_write_tokens
    lacks_reads, lacks_writes = read is None and "cache_read" in rates, written is None and "cache_write" in rates
    if (lacks_reads or lacks_writes) and call.generation and _may_have_used_the_cache(call, billing, rule):
        if lacks_reads and _may_have_read(call, rule):
            raise Unpriced("no count of cached tokens")
        if lacks_writes and _may_have_written(call, rule):
            raise Unpriced("no count of cache writes")
    return read or 0, written or 0


def _may_have_used_the_cache(call: Call, billing: Billing, rule: Rule) -> bool:
    """Without the answer saying so."""
    too_short = (call.usage.input_tokens or 0) < rule.minimum_tokens
    unmarked = rule.writes == "breakpoints" and billing.order.breakpoint_ttls == frozenset()
    return not (call.dialect in OMIT_ZEROS or too_short or unmarked)


def _may_have_read(call: Call, rule: Rule) -> bool:
    """An answer that counts writes would count reads too, and a new prompt has nothing to read."""
    return call.usage.cache_write_tokens is None and not _is_new_prompt(call, rule)


def _is_new_prompt(call: Call, rule: Rule) -> bool:
    """All of it was compared with the earlier prompts, and none of them began with enough of it to be cached."""
    cache = call.cache
    was_compared = cache.repeat is not None
    # After a change or an earlier turn, `shared_tokens` is of that call, and another may have more in common.
    is_longest_prefix = cache.cause is None and call.continues is None
    cacheable_tokens = max(rule.minimum_tokens, MIN_STRANDED_TOKENS)
    return was_compared and is_longest_prefix and (cache.shared_tokens or 0) < cacheable_tokens


def _may_have_written(call: Call, rule: Rule) -> bool:
    """Anthropic's counts are parts that add up to the prompt, so an answer that has reads among them lacks none."""
    has_all_parts = call.dialect == "anthropic" and bool(call.usage.cache_read_tokens)
    return rule.writes in PAID_WRITES and not has_all_parts


def _hour_writes(written: int, billing: Billing, rates: Rates) -> int:
    """By the answer's own account, or else by what the request's breakpoints ask for."""
    if not written or "cache_write" not in rates:
        return 0
    if billing.charges.hour_write_tokens is not None:
        return billing.charges.hour_write_tokens
    ttls = billing.order.breakpoint_ttls
    if ttls == frozenset({TTL_SECONDS["1h"]}):
        return written
    could_differ = ttls is None or TTL_SECONDS["1h"] in ttls
    if could_differ and rates.get("cache_write_1h") != rates["cache_write"]:
        raise Unpriced("the lifetime of the cache writes is unknown")
    return 0


def _input_audio(charges: Charges, read: int) -> tuple[int, int]:
    """All of it, and its cached part."""
    audio = charges.input_audio_tokens or 0
    if audio and read and charges.cached_audio_tokens is None:
        raise Unpriced("the cached part of the audio is unknown")
    return audio, charges.cached_audio_tokens or 0


def _output_media(charges: Charges, rates: Rates) -> tuple[int, int]:
    """Its audio and its images."""
    audio, image = charges.output_audio_tokens, charges.output_image_tokens
    if (audio is None and "output_audio" in rates) or (image is None and "output_image" in rates):
        raise Unpriced("the output is not split into text, audio and images")
    return audio or 0, image or 0
