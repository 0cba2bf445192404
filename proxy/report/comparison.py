"""Before and after, for a terminal."""

from proxy.diagnose.baseline import SHARES
from proxy.report.money import change_of_cost
from proxy.report.screen import Screen
from proxy.report.text import UNKNOWN, Json, counted, group_name, percent, seconds

VERDICT_WORDS = {"regression": "REGRESSION", "improvement": "better", "no_change": "no change", "unknown": UNKNOWN}
VERDICT_STYLES = {"regression": "red", "improvement": "green", "no_change": "", "unknown": "dim"}


def show_comparison(screen: Screen, baseline: Json, by: str | None) -> None:
    screen.heading(f"Compared with {baseline['source']}")
    screen.say(_conclusion(baseline), style=VERDICT_STYLES[baseline["verdict"]])
    header = ["", "before", "after", "calls", "change", f"{baseline['confidence']:.0%} interval", ""]
    for group in baseline["groups"]:
        screen.gap()
        screen.say(group_name(group, by), style="bold")
        if group["before_model"] != group["model"]:
            screen.say(f"The model changed: this is compared with {group['before_model'] or 'an unknown model'}.")
        styles = [VERDICT_STYLES[measure["verdict"]] for measure in group["measures"]]
        screen.table([header, *map(_row, group["measures"])], "<>>>>><", styles)
        if cost := change_of_cost(**group["cost"]):
            screen.say(cost)
    for side, label in (("only_before", "Only in the baseline"), ("only_after", "Not in the baseline")):
        if baseline[side]:
            names = (f"{group_name(group, by)} ({counted(group['calls'], 'call')})" for group in baseline[side])
            screen.gap()
            screen.say(f"{label}: {', '.join(names)}.")


def _conclusion(baseline: Json) -> str:
    if not baseline["groups"]:
        return "No route and model is in both, so nothing was compared."
    if baseline["verdict"] == "unknown":
        return "Unknown: the calls are too few or too noisy to show a change, or to rule one out."
    verdicts = [measure["verdict"] for group in baseline["groups"] for measure in group["measures"]]
    worse, unknown = verdicts.count("regression"), verdicts.count("unknown")
    found = counted(worse, "regression") if worse else "No regression"
    doubt = f" The calls are too few or too noisy for {unknown:,} more." if unknown else ""
    return f"{found} in {counted(len(verdicts) - unknown, 'comparison')}.{doubt}"


def _row(measure: Json) -> list[str]:
    share, before, after = measure["name"] in SHARES, measure["before"], measure["after"]

    def change(value: float | None) -> str:
        return f"{value * 100:+z.1f} pt" if share and value is not None else seconds(value, "+")

    return [
        measure["name"].replace("_", " "),
        *((percent if share else seconds)(side["value"]) for side in (before, after)),
        f"{before['calls']}/{after['calls']}",
        change(measure["change"]),
        " to ".join(map(change, measure["interval"])) if measure["interval"] else UNKNOWN,
        VERDICT_WORDS[measure["verdict"]],
    ]
