"""Prompts that arrive together, and whose comparisons take turns step by step."""

from itertools import zip_longest

import pytest

from bench.common.replaying import new_diagnoser
from proxy.cache.comparing.one_at_a_time import OneAtATime
from proxy.cache.digesting import Arrival
from proxy.dialects import recognise
from proxy.model import Call, Usage, run_steps
from tests.support.caching import chat, prose
from tests.support.wire import CHAT

RULES, DOCUMENT = prose("rules", 300), prose("document")
UNCACHED = Usage(input_tokens=4000, cache_read_tokens=0, output_tokens=5)


def together(diagnoser, bodies, name="call", at=10):
    """Their verdicts, where the provider cached nothing."""
    ids, arrivals = [f"{name}-{number}" for number in range(len(bodies))], []
    for number, (call_id, body) in enumerate(zip(ids, bodies, strict=True)):
        dialect, parameters = recognise("POST", CHAT, body)
        prompt = run_steps(dialect.lay_out(body, parameters))
        arrivals.append(diagnoser.arrive(Arrival(call_id, "r", "gpt-4o", "key", prompt, at + number / 1000)))
    list(zip_longest(*arrivals))
    calls = (Call(id=call_id, started_at="", route="r", model="gpt-4o", usage=UNCACHED) for call_id in ids)
    return [diagnoser.finish(call).cache for call in calls]


@pytest.mark.parametrize("after_another_call", [False, True])
def test_a_fan_out_is_a_concurrent_start(after_another_call):
    diagnoser = new_diagnoser()
    if after_another_call:
        together(diagnoser, [chat(RULES, prose("another document"))], "before", at=5)
    first, *others = together(diagnoser, [chat(RULES, f"{DOCUMENT}\n\nQuestion {letter}?") for letter in "abcd"])
    assert first.result == "cold"
    assert [(cache.result, cache.cause) for cache in others] == [("miss", "concurrent_start")] * 3


def test_a_timestamp_is_found_among_them():
    _, *others = together(new_diagnoser(), [chat(f"It is 10:4{minute}:07.\n\n{DOCUMENT}") for minute in range(4)])
    assert [cache.cause for cache in others] == ["volatile_value"] * 3


def test_a_fan_out_is_found_even_if_looking_up_takes_many_steps():
    turns = [{"role": ("user", "assistant")[turn % 2], "content": prose(turn, 8)} for turn in range(1500)]
    bodies = [chat(RULES) | {"messages": [*turns, {"role": "user", "content": letter}]} for letter in "abc"]
    first, *others = together(new_diagnoser(), bodies)
    assert first.follows is None
    assert [cache.follows for cache in others] == ["call-0", "call-1"]


def test_one_at_a_time_keeps_order_and_gives_each_its_own_result_or_error():
    queue, done = OneAtATime(), []

    def work(name, steps):
        for _ in range(steps):
            done.append(name)
            yield
        if name == "failing":
            raise ValueError
        return name

    failing, short = queue.run(work("failing", 3)), queue.run(work("short", 1))
    next(failing)
    assert (run_steps(short), done) == ("short", ["failing"] * 3 + ["short"])
    with pytest.raises(ValueError):
        run_steps(failing)
