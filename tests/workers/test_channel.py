"""The channel between a worker and its supervisor."""

import asyncio
import pickle
import socket

from proxy.runtime.workers.channel import LENGTH_BYTES, MAX_UNRECEIVED_BYTES, Channel


async def test_messages_survive_any_cut():
    messages = [("first", b"x" * 300), ("second",)]
    wire = b"".join(len(data).to_bytes(LENGTH_BYTES) + data for data in map(pickle.dumps, messages))
    for cut in range(len(wire) + 1):
        channel = Channel()
        channel.data_received(wire[:cut])
        channel.data_received(wire[cut:])
        channel.connection_lost(None)
        assert [await channel.receive() for _ in range(3)] == [*messages, None]


async def test_a_backlog_stays_with_its_sender_and_is_all_read_before_the_end():
    sender, receiver = [await Channel.over(end) for end in socket.socketpair()]
    for number in range(8):
        sender.send(number, bytes(MAX_UNRECEIVED_BYTES))
    closing = asyncio.create_task(sender.close_when_read())
    for _ in range(200):
        await asyncio.sleep(0)
    assert sender.unsent_bytes > 4 * MAX_UNRECEIVED_BYTES
    assert [(await receiver.receive())[0] for _ in range(8)] == list(range(8))
    assert await receiver.receive() is None
    await receiver.close()
    await closing
