from dataclasses import replace

import pytest

from bench.common.replaying import new_diagnoser, replay
from proxy.pipeline.sharing.encoding import Junk, Message, decode, encode
from proxy.pipeline.sharing.outbox import Outbox
from proxy.pipeline.sharing.peers import OPEN_SECONDS, Peers
from tests.support.caching import START, block, chat, claude, prose, simulate

TIMED = [chat(f"It is 10:0{minute}. {prose(1)}") for minute in range(2)]
MARKED = [claude([block(f"It is 10:0{minute}. {prose(1)}", marked=True)]) for minute in range(2)]


def entries(exchanges):
    diagnoser, updates = new_diagnoser(), []
    diagnoser.announce = updates.append
    replay(exchanges, diagnoser)
    return [encode(Message("a", number, one)) for number, one in enumerate(updates, 1)]


@pytest.mark.parametrize("bodies", [TIMED, MARKED])
def test_a_verdict_from_updates_equals_one_from_local_memory_even_if_entries_repeat(bodies):
    exchanges, diagnoser = simulate(*bodies), new_diagnoser()
    peers = Peers(diagnoser)
    for entry in entries(exchanges[:1]) * 2:
        peers.take(decode(entry), START + 5)
    assert len(diagnoser.memory) == 1
    shared = replay(exchanges[1:], diagnoser)[0].cache
    assert shared.cause == "volatile_value"
    assert shared == replay(exchanges)[1].cache


def test_a_fingerprint_that_is_cut_short_or_out_of_shape_is_junk():
    entry = entries(simulate(TIMED[0]))[0]
    damaged = [entry[:end] for end in range(0, len(entry), 7)]
    for column, value in (("segment_starts", 9999), ("characters_before", 0), ("kinds", 77), ("searched_chunks", 9999)):
        message = decode(entry)
        getattr(message.update.seen.fingerprint, column)[-1] = value
        damaged.append(encode(message))
    for data in damaged:
        with pytest.raises(Junk):
            decode(data)


def test_calls_of_a_replica_that_died_are_bounded_in_space_and_age():
    entry, diagnoser = entries(simulate(TIMED[0]))[0], new_diagnoser(megabytes=0.05)
    peers, calls = Peers(diagnoser), []
    for number in range(1, 101):
        calls.append(replace(decode(entry).update, call_id=str(number)))
        peers.take(Message("a", number, calls[-1]), START)
    assert 1 <= sum(not call.seen.failed for call in calls) <= 10
    key = calls[-1].seen.index_keys[0]
    assert diagnoser.memory.waiting.get_all([key]) == [calls[-1].seen]
    peers.expire(START + OPEN_SECONDS + 1)
    assert diagnoser.memory.waiting.get_all([key]) == []


def test_a_full_outbox_refuses_entries():
    outbox = Outbox()
    assert [outbox.add(bytes(2**20)) for _ in range(9)] == [True] * 8 + [False]
    outbox.remove(1)
    assert outbox.add(bytes(2**20))


def test_every_kind_of_prompt_and_marker_is_read_back_as_written():
    bodies = [*TIMED, *MARKED, claude([block(prose(2), marked=True, ttl="1h")], "", "Yes", "{}")]
    written = entries(simulate(*bodies, chat("", model="m" * 5000), chat(prose(3), model="gpt-5.6")))
    assert len(written) == 21
    assert [encode(decode(entry)) for entry in written] == written
