"""Running as a long-lived process."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import uvloop

from proxy.model import T
from proxy.runtime.freed_memory import keep_room_for_large_calls

# For a system that sets no hard limit: two for each of the default `max_concurrent_calls`, and room to spare.
DESCRIPTORS_IF_UNLIMITED = 65536
# Calls leave few cycles behind, so Python's default of a collection every 700 objects would be wasted pauses.
COLLECTION_THRESHOLDS = (10_000, 20, 20)
# The longest that the event loop waits for the interpreter while the history's threads compute. The default is 5 ms.
THREAD_SWITCH_SECONDS = 0.001
# For starting and stopping, where nobody notices a wait this short.
POLL_SECONDS = 0.02


def configure_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("tokenpulse").setLevel(logging.INFO)


def run_forever(main: Coroutine[Any, Any, T]) -> T:
    # A stream takes two descriptors, so the usual soft limit of 1,024 would be a hidden cap of 500 streams.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (DESCRIPTORS_IF_UNLIMITED if hard == resource.RLIM_INFINITY else hard, hard)
        )
    # A full collection would otherwise walk every imported module while streams wait.
    gc.freeze()
    gc.set_threshold(*COLLECTION_THRESHOLDS)
    keep_room_for_large_calls()
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    return uvloop.run(main)


async def until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(POLL_SECONDS)


def listen_for(*numbers: signal.Signals) -> asyncio.Queue[int]:
    received: asyncio.Queue[int] = asyncio.Queue()
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, received.put_nowait, number)
    return received
