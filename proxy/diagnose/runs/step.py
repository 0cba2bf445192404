"""What is kept of a run, and of each of its calls."""

from sys import intern
from typing import Literal

from msgspec import UNSET, Struct

from proxy.diagnose.figures import Figures, stalled
from proxy.diagnose.group import GroupKey
from proxy.diagnose.money.charge import Charge
from proxy.diagnose.record import Cache, Record
from proxy.model import FAILED

# Longer than any id that the proxy writes; a bound on what a foreign log can hold.
MAX_ID_CHARACTERS = 200
HTTP_STATUSES = range(100, 1000)

# What holds a run's calls together.
RunKind = Literal["session", "trace", "conversation"]


class Step(Struct, gc=False):
    start_time: float
    duration: float
    first_token: float | None
    input_tokens: float | None
    call_id: str | None
    group: GroupKey
    outcome: str
    prompt_kind: str | None
    tag: str | None
    # The call before it in its run. For a record that does not say, the call that its prompt was compared with.
    previous: str | None
    previous_is_sure: bool
    status: int | None
    stalled: bool
    missed_cache: bool
    charge: Charge | None

    @property
    def end_time(self) -> float:
        return self.start_time + self.duration

    @property
    def symptoms(self) -> dict[str, bool]:
        """By the names that a search for calls uses."""
        return {"failed": self.outcome in FAILED, "stalled": self.stalled, "miss": self.missed_cache}


class Run(Struct, gc=False):
    kind: RunKind
    # In the order of their records, which may be any.
    steps: list[Step]
    calls_past_cap: int = 0


def id_in(value: object) -> str | None:
    return value[:MAX_ID_CHARACTERS] if value and isinstance(value, str) else None


def step_of(record: Record, group: GroupKey, start_time: float, figures: Figures, charge: Charge | None) -> Step:
    previous = record.continues
    if previous is UNSET and isinstance(record.cache, Cache) and record.run != record.id:
        previous = record.cache.follows
    status = record.status if type(record.status) is int and record.status in HTTP_STATUSES else None
    previous_is_sure = record.continues is not UNSET
    missed_cache = isinstance(record.cache, Cache) and record.cache.result == "miss"
    return Step(
        start_time,
        record.timing.duration_seconds or 0.0,
        figures.first_token,
        figures.input_tokens,
        id_in(record.id),
        group,
        # One copy of each outcome serves all the steps.
        intern(record.outcome),
        id_in(record.prompt_kind),
        id_in(record.tag),
        id_in(previous),
        previous_is_sure,
        status,
        stalled(record) is True,
        missed_cache,
        charge,
    )
