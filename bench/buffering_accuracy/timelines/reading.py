"""How the proxy reads arriving segments: whatever has gathered by the time that it is free to look."""

from random import Random

from bench.buffering_accuracy.timelines.draws import log_uniform
from proxy.observe.reads import Read
from proxy.simulator.wire.sse import Chunk

# A usual size for one read of a socket.
READ_LIMIT_BYTES = 65_536


def read(random: Random, segments: list[Chunk], slow_client: bool) -> list[Read]:
    waking_seconds = log_uniform(random, 0.00005, 0.002)
    client_buffer_bytes, blocking_seconds = log_uniform(random, 500, 32_000), log_uniform(random, 0.1, 2)
    reads = []
    now = blocked = 0.0
    index = undrained_bytes = 0
    while index < len(segments):
        now = max(now, segments[index][0]) + waking_seconds
        data = bytearray()
        while index < len(segments) and segments[index][0] <= now and len(data) < READ_LIMIT_BYTES:
            data += segments[index][1]
            index += 1
        reads.append((now, blocked, bytes(data)))
        undrained_bytes += len(data)
        if slow_client and undrained_bytes > client_buffer_bytes:
            seconds = blocking_seconds * random.uniform(0.7, 1.3)
            now, blocked, undrained_bytes = now + seconds, blocked + seconds, 0
    return reads
