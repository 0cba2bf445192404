"""What calls cost, for a terminal. Where no call has a price, it says nothing of dollars."""

from proxy.diagnose.money.amounts import dollars, sum_of_dollars
from proxy.report.screen import Screen, clipped
from proxy.report.text import UNKNOWN, Json, counted

# The hint names enough models to start with, and stays short.
NAMED_MODELS = 3
MODEL_COLUMNS = 40


def show_total(screen: Screen, report: Json) -> None:
    for sentence in cost_sentences(report):
        screen.say(sentence, "")
    models = [group["model"] for group in report["groups"] if _cost(group).get("calls_without_rates")]
    if names := [clipped(model, MODEL_COLUMNS) for model in dict.fromkeys(models) if model]:
        calls = counted(report["cost"]["calls_without_rates"], "call")
        more = " and others" if len(names) > NAMED_MODELS else ""
        hint = f"No price is known for {calls} to {', '.join(names[:NAMED_MODELS])}{more}."
        screen.say(f"{hint} [prices] in the configuration gives later calls one.", "", "dim")


def cost_sentences(calls: Json, lacks_calls: bool = False) -> list[str]:
    """Of a report, a group or a run."""
    cost = _cost(calls)
    return [sentence for sentence in (_spent(cost, lacks_calls), _lost(cost, lacks_calls)) if sentence]


def cost_cell(calls: Json, lacks_calls: bool) -> str:
    if not is_priced(calls):
        return UNKNOWN
    return ("" if _is_whole(calls["cost"], lacks_calls) else "≥") + dollars(calls["cost"]["dollars"])


def is_priced(calls: Json) -> bool:
    return _cost(calls).get("dollars") is not None


def loss_of_finding(finding: Json) -> str | None:
    cost = _cost(finding)
    return (
        f"{sum_of_dollars(cost['dollars_lost'], cost['priced_share'] == 1)} lost" if cost.get("dollars_lost") else None
    )


def change_of_cost(before: Json, after: Json) -> str | None:
    """Takes each side's `cost`."""
    old, new = before["dollars_a_call"], after["dollars_a_call"]
    if old is None and new is None:
        return None
    change = f", a change of {new / old - 1:+z,.0%}" if old and new is not None else ""
    return f"Cost a call, which is not judged: {_side(before, 'before')}, {_side(after, 'after')}{change}."


def _side(cost: Json, when: str) -> str:
    if cost["dollars_a_call"] is None:
        return f"{UNKNOWN} {when}"
    return f"{dollars(cost['dollars_a_call'])} {when}" + ("" if cost["priced_share"] == 1 else f" with {_priced(cost)}")


def _cost(calls: Json) -> Json:
    """The report of a proxy from before calls were priced has none."""
    return calls.get("cost") or {}


def _spent(cost: Json, lacks_calls: bool) -> str | None:
    if cost.get("dollars") is None:
        return None
    total = sum_of_dollars(cost["dollars"], _is_whole(cost, lacks_calls))
    return f"Cost: {total}, or {dollars(cost['dollars_a_call'])} a call, with {_priced(cost)}."


def _is_whole(cost: Json, lacks_calls: bool) -> bool:
    return cost["priced_share"] == 1 and not lacks_calls


def _priced(cost: Json) -> str:
    priced, billable = cost["priced_calls"], cost["billable_calls"]
    if priced == billable:
        return "100% priced"
    # Rounded down, so that only all is 100%.
    share = f"{percentage}%" if (percentage := 100 * priced // billable) else "under 1%"
    return f"{priced:,} of {billable:,} calls ({share}) priced"


def _lost(cost: Json, lacks_calls: bool) -> str | None:
    if not cost.get("dollars_lost"):
        return None
    is_whole = cost["priced_misses"] == cost["misses"] and not lacks_calls
    return f"Lost to cache misses: {sum_of_dollars(cost['dollars_lost'], is_whole)}."
