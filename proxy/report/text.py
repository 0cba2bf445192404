"""Figures as words for a terminal."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

UNKNOWN = "unknown"
# The least times that round to 100 ms and to 1 s, where the format changes to keep three digits.
ROUNDS_TO_100_MS = 0.09995
ROUNDS_TO_1_S = 0.9995

# The report's JSON, or a part of it.
Json = Mapping[str, Any]


def seconds(value: float | None, sign: str = "") -> str:
    if value is None:
        return UNKNOWN
    if abs(value) < ROUNDS_TO_100_MS:
        return f"{value * 1000:{sign}z.1f} ms"
    return f"{value * 1000:{sign}.0f} ms" if abs(value) < ROUNDS_TO_1_S else f"{value:{sign},.2f} s"


def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.1%}".replace(".0%", "%")


def whole(value: float | None, sign: str = "") -> str:
    return UNKNOWN if value is None else f"{value:{sign}z,.0f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def dated(timestamp: str) -> str:
    return moment(datetime.fromisoformat(timestamp).timestamp())


def group_name(group: Json, by: str | None = None) -> str:
    name = f"{group['route']} / {group['model'] or 'unknown model'}"
    if by in (None, "route", "model"):
        return name
    return f"{name}, {by} {group[by]}" if group[by] else f"{name}, no {by}"


def evidence_of(advice: Json) -> str:
    if (sooner := advice.get("wait_seconds_saved")) is not None:
        saving = f"Shows text about {seconds(sooner)} sooner."
    elif (saved := advice["seconds_saved"]) is not None:
        saving = f"Saves about {seconds(saved)} a call."
    else:
        saving = "Saving unknown."
    return f"{saving} {advice['evidence']}"
