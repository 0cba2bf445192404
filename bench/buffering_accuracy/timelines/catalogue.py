"""The families of streams, and the labelled timelines that a seed draws from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from bench.buffering_accuracy.timelines import hops, models, wire
from bench.buffering_accuracy.timelines.network import deliver
from bench.buffering_accuracy.timelines.reading import read
from bench.buffering_accuracy.timelines.truth import MINIMUM_TOKENS_IN_ONE_EVENT, holding
from proxy.observe.reads import Read

# Only some of a buffered family's streams are held enough to be judged, so it gets more of them.
STREAMS_PER_BUFFERED_FAMILY = 150
STREAMS_PER_HEALTHY_FAMILY = 75


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    model: models.Model = models.behind_a_hop
    hop: hops.Hop = hops.transparent
    pattern: str | None = None  # None for a healthy family
    compressed: bool = False
    as_json: bool = False
    pings: bool = False
    slow_client: bool = False
    one_event: bool = False
    with_usage: bool = True
    content_type: str = "text/event-stream"
    # Words that right advice has, where the stream itself shows who held it.
    advice: str | None = None


@dataclass(frozen=True, slots=True)
class Timeline:
    family: Family
    number: int
    path: str
    headers: dict[str, str]
    reads: list[Read]
    pattern: str | None
    judgeable: bool  # a hop held enough of it, for long enough, to be found


FAMILIES = (
    Family("Whole response", hop=hops.whole_response, pattern="whole_response"),
    Family("One JSON answer", hop=hops.whole_response, pattern="whole_response", as_json=True, advice="one document"),
    Family("Fixed-size buffer", hop=hops.fixed_buffer, pattern="fixed_size"),
    Family("Periodic flush", hop=hops.periodic_flush, pattern="periodic"),
    Family("Content filter", hop=hops.content_filter, pattern="periodic"),
    Family("Unflushed gzip", hop=hops.unflushed_gzip, pattern="compressed", compressed=True),
    Family("Answer in one event", models.steady, pattern="whole_response", one_event=True, advice="model server"),
    Family(
        "Answer in one event, no usage",
        models.steady,
        pattern="whole_response",
        one_event=True,
        with_usage=False,
        advice="model server",
    ),
    Family(
        "Held by the model server", models.steady, hops.all_but_the_opening, "whole_response", advice="model server"
    ),
    Family(
        "Tunnel, wrong content type",
        hop=hops.whole_response,
        pattern="whole_response",
        content_type="text/plain",
        advice="content type",
    ),
    Family("Steady", models.steady),
    Family("Very fast model", models.very_fast),
    Family("Short answer", models.short_answer),
    Family("Hidden reasoning", models.hidden_reasoning),
    Family("Speculative decoding", models.speculative),
    Family("Few large events", models.few_large_events),
    Family("Tool arguments in one event", models.tool_arguments_in_one_event),
    Family("Tool arguments in a burst", models.tool_arguments_in_a_burst),
    Family("Summarised reasoning", models.summarised_reasoning),
    Family("One stall", models.one_stall),
    Family("One stall, then catching up", models.one_stall_then_catching_up),
    Family("Slow client", models.steady, slow_client=True),
    Family("Flushed gzip", models.steady, hops.flushed_gzip, compressed=True),
    Family("Keep-alive pings", pings=True),
    Family("Varying load", models.varying_load),
    Family("Short answer in one event", models.short_answer_in_one_event),
    Family("Few large events, no usage", models.few_large_events, with_usage=False),
    Family("Hidden reasoning, no usage", models.hidden_reasoning, with_usage=False),
    Family("Hidden reasoning with pings", models.hidden_reasoning, pings=True),
    Family("Steady, wrong content type", models.steady, content_type="text/plain"),
)


def timelines(seed: int) -> Iterator[Timeline]:
    for family in FAMILIES:
        for number in range(STREAMS_PER_BUFFERED_FAMILY if family.pattern else STREAMS_PER_HEALTHY_FAMILY):
            yield timeline(seed, family, number)


def timeline(seed: int, family: Family, number: int) -> Timeline:
    """Each has a generator of its own, so that one wrong verdict can be replayed alone."""
    random = Random(f"{seed} {family.name} {number}")
    path = random.choice(wire.PATHS) if family.with_usage else wire.CHAT
    reply = wire.reply_of(random, family.model(random))
    events = wire.events(path, reply, family.with_usage)
    if family.pings:
        events = wire.with_pings(random, path, events)
    writes = family.hop(random, events)

    pattern, judgeable = family.pattern, False
    if family.one_event:
        long_enough = len(reply.pieces) >= MINIMUM_TOKENS_IN_ONE_EVENT
        judgeable = long_enough and holding(path, events, hops.whole_response(random, events), False).judgeable
        # A bridge may open its answer early, or only once it has all of it.
        opened = random.choice((reply.opened_seconds, reply.ended_seconds))
        joined = replace(reply, pieces=models.in_one_event(list(reply.pieces)), opened_seconds=opened)
        writes = wire.events(path, joined, family.with_usage)
    elif pattern:
        held = holding(path, events, writes, family.compressed)
        judgeable = held.judgeable
        if len(held.bursts) == 1 and not family.compressed:
            pattern = "whole_response"  # the answer fitted in one buffer or one period

    headers = {"content-type": "application/json" if family.as_json else family.content_type}
    if family.compressed:
        headers["content-encoding"] = "gzip"
    if family.as_json:
        writes = [(reply.ended_seconds, wire.one_json_answer(path, reply))]
    reads = read(random, deliver(random, writes), family.slow_client)
    return Timeline(family, number, path, headers, reads, pattern, judgeable)
