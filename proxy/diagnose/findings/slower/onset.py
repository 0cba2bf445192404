"""Checks an alarm against the latest calls: when the rise began, what began with it, and whether it matters.

Each call gets a weight: the log-likelihood that it is one of the slow calls rather than one of the old. The rise
began where the weights of all later calls add up to most. A new label is named if its calls add up to as much.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate
from math import log, sqrt
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from proxy.diagnose.findings.slower.past import Past
from proxy.diagnose.findings.slower.sample import LABEL_FIELDS, Label, Measure, Sample, having, typical_seconds
from proxy.diagnose.findings.slower.scale import LIKELIHOOD_A_POINT, Scale
from proxy.diagnose.findings.slower.suspicion import FOUNDING_CALLS, NEW_CALLS, Alarm, Cohort
from proxy.diagnose.findings.slower.yardstick import EXCESS_SIGNALS, EXPECTED_SIGNALS, OUTLIER_SIGNALS, measure_of

# A rise matters if it is this large, both as a ratio and in seconds. The daily cycle moves a route by less.
MIN_RATIO = 1.4
MIN_RISE_SECONDS = 0.1
# The mix of sizes wanders further than a provider's speed does, though not for this many calls on end.
MIN_SIZE_RATIO, LASTING_CALLS = 1.6, 80
# A faint rise in size must show at each of these ranks.
GROWN_RANKS, MIN_GROWN_RATIO = (0.5, 0.75, 0.9), 1.3
# Where runs are longer than this, a few of them make the mix, and a faint rise is only their own.
MAX_CALLS_A_RUN = 3
# The calls' own time, which their sizes make noisy, need only bear the signal out.
MIN_FELT_RATIO = 1.2
MIN_SLOW_CALLS = 6
# Where this share of the calls are outliers, the rise is the whole route's.
MAJORITY_SHARE = 0.6
# Calls of the old release are still ending as the new one begins, so this share is all of the route.
WHOLE_SHARE = 0.9
# A route with fewer calls knows little of its sizes and its costs. Unless a label began, its rise must be this large.
YOUNG_CALLS = 100
MIN_YOUNG_RATIO = 2.5
# Short calls end first, so the past is a fair sample of durations only once it is this many times as long as they are.
MIN_PAST_DURATIONS = 8
# One label's calls speak for the route only if they are this share of it, and if their own past is this long.
MIN_LABEL_SHARE = 0.03
MIN_PAST_CALLS = 5
# A conversation's prompt grows by itself, so larger calls count only if several have them, and at least half.
# Runs differ more in how much they write than in how much each step adds to the prompt.
MIN_RUNS = {"first_token": 3, "duration": 5}
# A new kind of prompt that this many runs share is the application's, and not one conversation's own.
MIN_RUNS_OF_A_KIND = 2
# No call is surer than the odds of a stray, about one in fifty.
MAX_WEIGHT = 4.0
# A label may explain the calls this much worse than the best date does, which is less than one plainly healthy call.
LABEL_TOLERANCE = 3.5

Weighted = list[tuple[Sample, float]]


class Onset(NamedTuple):
    signal: int
    # The label that the slow calls have, where the rest of the route is not slow.
    only: Label | None
    began_with: Label | None
    before: list[Sample]
    slow: list[Sample]
    # The share of the route's calls that are slow ones.
    share: float
    weight: float


def onset_of(alarm: Alarm, latest: Sequence[Sample], past: Past, cohorts: Collection[Cohort]) -> Onset | None:
    """None if the alarm is not borne out."""
    if not _has_room_for_a_rise(latest, past, measure_of(alarm.signal)):
        return None
    if alarm.signal in OUTLIER_SIGNALS:
        return _minority_onset(alarm.signal, latest, past, cohorts)
    scale = past.yardstick.scales[alarm.signal]
    readings = past.yardstick.readings(latest, alarm.signal)
    values = [value for call, value in readings if not alarm.label or alarm.label in call.labels]
    if alarm.is_faint:
        mean_score = _faint_score([scale.score(value) for value in values])
        weighted = [(call, mean_score * (scale.score(value) - mean_score / 2)) for call, value in readings]
    elif (level := _slow_level(values, scale)) is not None:
        weighted = [(call, _weight(value, level, scale)) for call, value in readings]
    else:
        return None
    own = [(call, weight) for call, weight in weighted if not alarm.label or alarm.label in call.labels]
    start, weight = _best_start([weight for _, weight in own])
    slow, only = [call for call, _ in own[start:]], alarm.label
    began_with, label_weight = _best_label(weighted, _new_labels(cohorts, latest, alarm.signal), weight)
    if began_with:
        slow, only, weight = having([call for call, _ in weighted], began_with), began_with, label_weight
    elif only and not alarm.is_old_label:
        return None
    if len(slow) < MIN_SLOW_CALLS:
        return None
    share = len(slow) / sum(call.number >= slow[0].number for call, _ in weighted)
    before = [call for call in past.calls if call.number < slow[0].number]
    if not began_with:
        before = having(before, only)
    onset = Onset(alarm.signal, only if share < WHOLE_SHARE else None, began_with, before, slow, share, weight)
    if alarm.signal in EXPECTED_SIGNALS and not only and _are_stragglers(slow, latest):
        return None
    if alarm.is_faint and _may_be_the_mix(onset, past):
        return None
    return onset if _matters(onset, past, is_lasting=alarm.is_faint and len(slow) >= LASTING_CALLS) else None


def _has_room_for_a_rise(latest: Sequence[Sample], past: Past, measure: Measure) -> bool:
    """Whether even the slowest few calls are materially slower than the quickest of the past.

    A route that answers within milliseconds rings at its own noise, and this spares it the weighing of each alarm.
    """
    seconds_of = attrgetter(measure)
    slowest = sorted(filter(None, map(seconds_of, latest)))[-MIN_SLOW_CALLS:]
    quickest = min(filter(None, map(seconds_of, past.calls)), default=0.0)
    return sum(slowest) / MIN_SLOW_CALLS >= quickest + MIN_RISE_SECONDS


def _are_stragglers(slow: list[Sample], latest: Sequence[Sample]) -> bool:
    """When traffic lets up, the last calls to end are the longest. They began among calls that have already ended."""
    middle = median(call.started_at for call in slow)
    return sum(call.started_at >= middle for call in latest) > len(slow) + 1


def _may_be_the_mix(onset: Onset, past: Past) -> bool:
    """A mix of short and long calls wanders among sizes that it always had. True growth moves the long ones too."""
    old, new = (
        sorted(value for _, value in past.yardstick.readings(calls, onset.signal))
        for calls in (onset.before, onset.slow)
    )
    if not old or _are_long_runs(onset.slow):
        return True
    return any(new[int(rank * len(new))] < MIN_GROWN_RATIO * old[int(rank * len(old))] for rank in GROWN_RANKS)


def _are_long_runs(calls: Sequence[Sample]) -> bool:
    return len(calls) > MAX_CALLS_A_RUN * len({call.run or call.number for call in calls})


def _minority_onset(signal: int, latest: Sequence[Sample], past: Past, cohorts: Collection[Cohort]) -> Onset | None:
    """Some calls are slow, and no label need tell them from the rest."""
    scale, readings = past.yardstick.scales[signal], past.yardstick.readings(latest, signal)
    start, points = _best_start([scale.step(value) for _, value in readings])
    slow = [call for call, value in readings[start:] if scale.step(value) > 0]
    if len(slow) < MIN_SLOW_CALLS:
        return None
    share = len(slow) / (len(readings) - start)
    excess = EXCESS_SIGNALS[OUTLIER_SIGNALS.index(signal)]
    if share >= MAJORITY_SHARE:
        return onset_of(Alarm(excess, None), latest, past, cohorts)
    weighted = [(call, scale.step(value) * LIKELIHOOD_A_POINT) for call, value in readings]
    weight = points * LIKELIHOOD_A_POINT
    began_with, _ = _best_label(weighted, _new_labels(cohorts, latest, signal), weight)
    if began_with:
        return onset_of(Alarm(excess, began_with), latest, past, cohorts)
    before = [call for call in past.calls if call.number < slow[0].number]
    onset = Onset(signal, None, None, before, slow, share, weight)
    return onset if _matters(onset, past) else None


def _new_labels(cohorts: Collection[Cohort], latest: Sequence[Sample], signal: int) -> list[Label]:
    new = [cohort for cohort in cohorts if cohort.began and cohort.first_number >= latest[0].number]
    return [cohort.label for cohort in new if not _may_be_renamed(cohort, cohorts, latest, signal)]


def _may_be_renamed(new: Cohort, cohorts: Collection[Cohort], latest: Sequence[Sample], signal: int) -> bool:
    """A kind of prompt is named by a call's id, so a restart of the proxy renames them all.

    A kind is truly new if an older one goes on beside it, or if the whole route's calls changed their size with it.
    """
    if new.label[0] != "prompt_kind":
        return False
    older_until = max(FOUNDING_CALLS, new.first_number - NEW_CALLS)
    kinds = (cohort for cohort in cohorts if cohort.label[0] == "prompt_kind")
    if any(kind.first_number <= older_until and kind.last_number > new.first_number for kind in kinds):
        return False
    calls_since = sum(call.number >= new.first_number for call in latest)
    return signal not in EXPECTED_SIGNALS or new.calls < WHOLE_SHARE * calls_since


def _slow_level(values: list[float], scale: Scale) -> float | None:
    """The usual value among the calls that raised the alarm."""
    start, _ = _best_start([scale.step(value) for value in values])
    high = [value for value in values[start:] if value > scale.median]
    return median(high) if high else None


def _faint_score(scores: list[float]) -> float:
    """The mean score of the latest calls, over the stretch in which it stands out most."""
    stretches = enumerate(accumulate(reversed(scores)), start=1)
    calls, total = max(stretches, key=lambda stretch: stretch[1] / sqrt(stretch[0]), default=(1, 0.0))
    return max(0.0, total / calls)


def _weight(value: float, level: float, scale: Scale) -> float:
    rise = log(level / scale.median)
    weight = rise * (log(value / scale.median) - rise / 2) / scale.spread**2
    return max(-MAX_WEIGHT, min(MAX_WEIGHT, weight))


def _best_start(weights: list[float]) -> tuple[int, float]:
    """The index from which the weights add up to most, and that sum."""
    start, best, total = len(weights), 0.0, 0.0
    for index in reversed(range(len(weights))):
        total += weights[index]
        if total > best:
            start, best = index, total
    return start, best


def _best_label(weighted: Weighted, labels: list[Label], weight_by_date: float) -> tuple[Label | None, float]:
    totals = {label: sum(weight for call, weight in weighted if label in call.labels) for label in labels}
    enough = max([weight_by_date, *totals.values()]) - LABEL_TOLERANCE
    fitting = [label for label, total in totals.items() if total >= enough and total > 0]
    best = min(fitting, key=lambda label: LABEL_FIELDS.index(label[0]), default=None)
    return best, totals[best] if best else 0.0


def _matters(onset: Onset, past: Past, is_lasting: bool = False) -> bool:
    measure, by_size = measure_of(onset.signal), onset.signal in EXPECTED_SIGNALS
    old, new = (past.yardstick.readings(calls, onset.signal) for calls in (onset.before, onset.slow))
    if len(old) < MIN_PAST_CALLS or onset.share < MIN_LABEL_SHARE:
        return False
    usual = median(value for _, value in old)
    ratio = median(value for _, value in new) / usual
    if ratio < (MIN_SIZE_RATIO if by_size and not is_lasting else MIN_RATIO):
        return False
    before, after = typical_seconds(onset.before, measure) or 0.0, typical_seconds(onset.slow, measure) or 0.0
    if (by_size and _is_few_conversations(onset, new, usual)) or _is_too_early(
        onset, min(ratio, after / before), after
    ):
        return False
    if by_size and _are_long_runs(onset.slow):
        return is_material(before, after, MIN_SIZE_RATIO)
    return is_material(before, after, MIN_RATIO if by_size else MIN_FELT_RATIO)


def is_material(before_seconds: float, after_seconds: float, ratio: float = MIN_RATIO) -> bool:
    return after_seconds >= max(ratio * before_seconds, before_seconds + MIN_RISE_SECONDS)


def _is_too_early(onset: Onset, ratio: float, slow_seconds: float) -> bool:
    if onset.began_with:
        # A minority's model, tag or kind may always have been there, and only by chance not among the first calls.
        is_minority = onset.only is not None and onset.share < MAJORITY_SHARE and onset.began_with[0] != "release"
        return is_minority and onset.slow[0].number < YOUNG_CALLS
    if onset.slow[0].number < YOUNG_CALLS and (onset.signal in EXPECTED_SIGNALS or ratio < MIN_YOUNG_RATIO):
        return True
    span = onset.slow[0].started_at - onset.before[0].started_at
    return measure_of(onset.signal) == "duration" and span < MIN_PAST_DURATIONS * slow_seconds


def _is_few_conversations(onset: Onset, readings: list[tuple[Sample, float]], usual: float) -> bool:
    if onset.began_with and onset.began_with[0] != "prompt_kind":
        return False
    # A route that is all one run, as under a fixed session header, has no other to compare with.
    if len({call.run for call in onset.before + onset.slow}) == 1:
        return False
    by_run = defaultdict(list)
    for call, value in readings:
        by_run[call.run or call.number].append(value)
    larger = sum(median(values) >= MIN_SIZE_RATIO * usual for values in by_run.values())
    least = MIN_RUNS_OF_A_KIND if onset.began_with else MIN_RUNS[measure_of(onset.signal)]
    return larger < max(least, len(by_run) / 2)
