"""One route and model, for a terminal."""

from typing import NamedTuple

from rich.text import Text

from proxy.report.money import cost_sentences
from proxy.report.screen import Screen, clipped
from proxy.report.text import Json, counted, evidence_of, group_name, percent, seconds, whole

BAR_COLUMNS = 60
# Leaves room in a heading for the count of calls.
NAME_COLUMNS = 76
# With fewer calls, a percentile is little more than the slowest one.
ENOUGH_CALLS = {"p50": 5, "p95": 40, "p99": 200}
TIMINGS = {
    "first_token": "first token",
    "first_text": "first text",
    "duration": "duration",
    "per_output_token": "per output token",
    "longest_gap": "longest gap",
}
SHARES = {
    "errors": "errors",
    "retries": "retries",
    "truncated": "truncated",
    "stalled": "stalled",
    "buffered": "buffered",
    "not_streamed": "not streamed",
    "repeated": "exact repeats",
    "no_usage": "without usage",
}


class _BarPart(NamedTuple):
    label: str
    seconds: float
    block: str
    style: str


def show_group(screen: Screen, group: Json, by: str | None) -> None:
    screen.heading(f"{clipped(group_name(group, by), NAME_COLUMNS)}, {counted(group['calls'], 'call')}")
    screen.say(group["summary"])
    if (note := group["split"]["note"]) and note != group["summary"]:
        screen.say(note, style="dim")
    _bar(screen, group)
    _percentiles(screen, group)
    if group["advice"]:
        screen.gap()
    for rank, advice in enumerate(group["advice"], 1):
        screen.say(advice["text"], f"  {rank}. ")
        screen.say(evidence_of(advice), " " * len(f"  {rank}. "), "dim")
    screen.gap()
    shares, growth = group["shares"], group["prompt_growth"]
    screen.say(
        f"First token within its target: {percent(shares['under_target'])}. "
        f"Cache hit rate: {percent(group['cache_hit_rate'])}. "
        f"Prompt growth: {'unknown' if growth is None else f'{growth - 1:+z.0%}'}."
    )
    for sentence in cost_sentences(group):
        screen.say(sentence)
    screen.table([list(SHARES.values()), [percent(shares[share]) for share in SHARES]], ">" * len(SHARES))


def _bar_parts(group: Json) -> list[_BarPart]:
    """Empty unless they make up the whole call."""
    spent, before_decode = group["seconds"], group["before_decode_seconds"]
    if spent["decode"] is None or before_decode is None:
        return []
    decode = _BarPart("decode", spent["decode"], "█", "cyan")
    if spent["waiting"] is None or spent["prefill"] is None:
        return [_BarPart("waiting or prefill", before_decode, "░", "yellow"), decode]
    waiting = _BarPart("waiting", spent["waiting"], "░", "yellow")
    return [waiting, _BarPart("prefill", spent["prefill"], "▒", "magenta"), decode]


def _bar(screen: Screen, group: Json) -> None:
    parts, reasoning = _bar_parts(group), group["reasoning_seconds"] or 0
    if not (total := sum(part.seconds for part in parts)):
        return
    bar, legend, elapsed = Text(), [], 0.0
    for part in parts:
        elapsed += part.seconds
        width = round(BAR_COLUMNS * elapsed / total) - len(bar)
        reasoning_width = min(width, round(BAR_COLUMNS * reasoning / total)) if part.label == "decode" else 0
        bar.append("▓" * reasoning_width + part.block * (width - reasoning_width), part.style)
        legend.append(Text.assemble((part.block, part.style), f" {part.label} {seconds(part.seconds)}"))
    if reasoning:
        legend.append(Text.assemble("(", ("▓", "cyan"), f" reasoning {seconds(reasoning)})"))
    screen.gap()
    screen.line("  ", bar, f"  {seconds(total)}")
    screen.line("  ", Text("   ").join(legend))


def _percentiles(screen: Screen, group: Json) -> None:
    rows = [_row(label, group["percentiles"][timing]) for timing, label in TIMINGS.items()]
    for field, label in (("first_token_by_prompt", "{} prompt tokens"), ("first_token_by_load", "{} in flight")):
        # A single bin would repeat the first row.
        if len(group[field]) > 1:
            rows += [_row("first token, " + label.format(found["label"]), found) for found in group[field]]
    screen.gap()
    screen.table([["", "calls", *(f"{point} " for point in ENOUGH_CALLS)], *rows], "<>>>>")
    if any(cell.endswith("*") for row in rows for cell in row):
        screen.say("* too few calls to trust this percentile", style="dim")


def _row(label: str, found: Json) -> list[str]:
    marks = {point: "*" if 0 < found["count"] < enough else " " for point, enough in ENOUGH_CALLS.items()}
    return [label, whole(found["count"]), *(seconds(found[point]) + mark for point, mark in marks.items())]
