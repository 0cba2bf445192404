"""The traffic: streams that are replaced as they end, and a scraper. Each runs until cancelled."""

import asyncio
import itertools
from contextlib import closing

from bench.common.streams.client import CallFailed, Client, Tally
from bench.common.streams.workload import Workload

# Keeps a refused connection from spinning.
_RETRY_SECONDS = 0.1
# Far more often than Prometheus would, so that every window holds many scrapes.
_SCRAPE_SECONDS = 1


async def keep_streaming(port: int, workload: Workload, slot: int, tally: Tally) -> None:
    loop = asyncio.get_running_loop()
    start, tokens = workload.opening(slot)
    serials = itertools.count(slot, workload.streams)
    await asyncio.sleep(start)
    while True:
        try:
            transport, client = await loop.create_connection(lambda: Client(tally), "127.0.0.1", port)
            with closing(transport):
                while not transport.is_closing():
                    await client.call(workload.request(port, next(serials), tokens), tokens)
                    tally.completed_calls += 1
                    tally.completed_tokens += tokens
                    tokens = workload.tokens
        except (CallFailed, OSError) as error:
            tally.note_failure(error)
            await asyncio.sleep(_RETRY_SECONDS)


async def keep_scraping(port: int, path: str, statuses: list[str]) -> None:
    """Notes each scrape's status, since a refused scrape costs less than a served one."""
    while True:
        status, _ = await asyncio.gather(_scrape(port, path), asyncio.sleep(_SCRAPE_SECONDS))
        statuses.append(status)


def refused_scrapes(statuses: list[str]) -> list[str]:
    refused = [status for status in statuses if status != "200"]
    return [f"{len(refused)} of {len(statuses)} scrapes failed: {refused[0]}"] if refused else []


async def _scrape(port: int, path: str) -> str:
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            writer.write(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n\r\n".encode())
            response = await reader.read()
    except OSError as error:
        return type(error).__name__
    return response.partition(b" ")[2][:3].decode("latin-1") or "no answer"
