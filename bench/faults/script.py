"""What both ends of one call do, and what each of them saw."""

import asyncio
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, Self

Ending = Literal["keep", "close", "reset", "half_close", "stall"]
# "at_once" names the last stream that will be served, as nginx does. "warned" first asks for no more, as Envoy does.
GoAway = Literal["at_once", "warned"]
Reading = Literal["all", "slowly", "stuck", "nothing", "a_little"]


def name_of(number: int) -> str:
    return f"call-{number}"


def number_of(name: str) -> int:
    return int(name.removeprefix("call-"))


@dataclass
class Script:
    name: str
    kind: str
    route: str
    # As the upstream and the client must get them.
    request_body: bytes
    answer_body: bytes
    request_wire: bytes = b""
    answer_wire: list[bytes] = field(default_factory=list)
    status: int = 200
    # Empty when the call must leave no record.
    outcomes: frozenset[str] = frozenset({"ok"})
    must_succeed: bool = True
    request_broken: bool = False
    answer_broken: bool = False
    client_reads: Reading = "all"
    client_ending: Ending = "keep"
    upstream_reads_body: bool = True
    upstream_ending: Ending = "keep"
    upstream_ending_delay: float = 0
    gap_seconds: float = 0
    # Over HTTP/2: the piece of the answer before which the upstream sends a graceful GOAWAY, and in what manner.
    goaway: tuple[int, GoAway] | None = None
    # Over HTTP/2: its first attempt crosses a GOAWAY, which says that it was not begun.
    turned_away_once: bool = False
    head_reached_upstream: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(slots=True)
class Result:
    """What the client saw. It holds no body, since a long run keeps a million."""

    name: str
    kind: str
    route: str
    outcomes: frozenset[str]
    must_succeed: bool
    answer_broken: bool
    status: int | None = None
    answer_complete: bool = False
    answer_exact: bool = False
    hung: bool = False
    status_due: int = 200
    # Which proxy it was sent to, and when, on the monotonic clock.
    proxy: int = 0
    began: float = 0
    ended: float = 0
    # How many calls the run had begun when this one ended.
    calls_by_end: int = 0

    @classmethod
    def due_from(cls, script: Script) -> Self:
        outcomes = _one_copy(script.outcomes)
        promised = script.name, script.kind, script.route, outcomes, script.must_succeed, script.answer_broken
        return cls(*promised, status_due=script.status)


@cache
def _one_copy(outcomes: frozenset[str]) -> frozenset[str]:
    return outcomes
