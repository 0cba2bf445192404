"""Disturbs a proxy until it is ended: `python -m bench.disturbances.disturber NAME PORT`.

Prints each turn's time and result.
It is a process of its own, at the lowest priority, so that its work does not pass for the proxy's delay.
"""

import http.client
import os
import random
import string
import sys
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime

from bench.common.apis import OPENAI
from bench.common.chat import API_KEY
from bench.common.machine import take_lowest_priority
from bench.common.prompts import asked, request_body

# About 250,000 tokens, with a short answer so that the prompt is the whole disturbance.
_PROMPT_BYTES = 1_000_000
_ANSWER_TOKENS = 10
_WORDS = ["".join(random.choices(string.ascii_lowercase, k=random.randint(3, 9))) for _ in range(5000)]
# What Prometheus and a browser ask for, which changes the proxy's work.
_BROWSER = {"Accept-Encoding": "gzip"}
_PROMETHEUS = {**_BROWSER, "Accept": "application/openmetrics-text;version=1.0.0"}


def fetch(port: int, path: str, headers: dict[str, str], body: bytes | None = None) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise http.client.HTTPException(f"HTTP {response.status} from {path}")
        return response.read()


def send_large_prompt(port: int) -> None:
    words = " ".join(random.choices(_WORDS, k=_PROMPT_BYTES // 6))
    system = f"It is now {datetime.now(UTC).isoformat()}.\n{words}"[:_PROMPT_BYTES]
    headers = {"Authorization": f"Bearer {API_KEY}", "Content-Type": "application/json"}
    fetch(port, OPENAI.path, headers, request_body(OPENAI, system, asked("Summarise this."), _ANSWER_TOKENS))


def scrape(port: int) -> None:
    fetch(port, "/metrics", _PROMETHEUS)


def refresh_page(port: int) -> None:
    """What the overview asks at each refresh."""
    for question in ("about", "health?since=24h", "in_flight?limit=0"):
        fetch(port, f"/_tokenpulse/api/{question}", _BROWSER)


# Each action, and the seconds between its turns. The page refreshes itself every two.
ACTIONS: dict[str, tuple[Callable[[int], None], float]] = {
    "large-prompt": (send_large_prompt, 1),
    "scrape": (scrape, 1),
    "page": (refresh_page, 2),
}


def main(name: str, port: int) -> None:
    take_lowest_priority()
    action, period = ACTIONS[name]
    parent = os.getppid()
    while os.getppid() == parent:
        start = time.monotonic()
        try:
            action(port)
            result = "ok"
        except (OSError, http.client.HTTPException) as error:
            result = repr(error)
        print(time.monotonic(), result, flush=True)
        time.sleep(max(0, start + period - time.monotonic()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
