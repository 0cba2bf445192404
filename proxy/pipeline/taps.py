"""One relaying process's pipeline: it opens a tap for each call, and watches the open ones for silence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from operator import attrgetter

from proxy.model import Hanging, Steps
from proxy.observe.record import Admission
from proxy.observe.yardsticks import Yardsticks
from proxy.pipeline.held import HeldTime
from proxy.pipeline.in_flight import InFlight, Question, joined
from proxy.pipeline.in_order import InOrder
from proxy.pipeline.recorder import Recording
from proxy.pipeline.request_copy import RequestHead
from proxy.pipeline.scheduler import Scheduler
from proxy.pipeline.shared import Shared
from proxy.pipeline.shedding import Shedding
from proxy.pipeline.tap import Tap
from proxy.settings.schema import RouteOptions
from proxy.settings.targets import targets_of

# Often enough for any scrape interval, and seldom enough to cost little with thousands of streams.
SILENCE_CHECK_SECONDS = 0.5
# Of each route, so that an outage of one hides no other. Enough to show an outage, and little for a worker to report.
MAX_HANGING_A_ROUTE = 100
# Counting this many open calls takes about half of the scheduler's slice.
COUNTED_A_STEP = 200


def longest_silent(calls: Iterable[Hanging]) -> list[Hanging]:
    """Within the bound for each route, longest first."""
    taken: Counter[str] = Counter()
    kept = []
    for call in sorted(calls, key=attrgetter("seconds_silent"), reverse=True):
        taken[call.route] += 1
        if taken[call.route] <= MAX_HANGING_A_ROUTE:
            kept.append(call)
    return kept


class Pipeline:
    scheduler_type = Scheduler
    shedding_type = Shedding

    def __init__(self, recorder: Recording, gap_edges: Sequence[float], gather_seconds: float = 0.0) -> None:
        self.recorder = recorder
        self.scheduler = self.scheduler_type(gather_seconds)
        self.held = HeldTime()
        self.shedding = self.shedding_type(self.scheduler)
        self._gap_edges = gap_edges
        # In the order in which they arrived.
        self._open: dict[Tap, None] = {}
        # By route, in the order in which they were found silent.
        self._silent: defaultdict[str, dict[Tap, None]] = defaultdict(dict)
        self._shared = Shared(self.scheduler, self.shedding, self.held, recorder, InOrder())
        # None while a check is under way.
        self._next_check_at: float | None = 0.0

    def open(self, admission: Admission, head: RequestHead, options: RouteOptions, arrived: float) -> Tap:
        """The caller must end the tap, once, however the call ends."""
        yardsticks = Yardsticks(self._gap_edges, options.stall_seconds, options.first_token_stall_seconds)
        admission.targets, admission.upstream_header = partial(targets_of, options), options.upstream_header
        admission.traced = self.recorder.traces
        tap = Tap(self._shared, admission, head, arrived, yardsticks, options.cache_scope == "credential", self._closed)
        self._open[tap] = None
        self.recorder.expect()
        return tap

    def stalled_by_route(self) -> Counter[str]:
        return Counter(tap.route for taps in self._silent.values() for tap in taps if tap.stalled)

    def hanging(self) -> list[Hanging]:
        """The calls that were silent past their thresholds at the last check, and still are."""
        earliest = (tap for taps in self._silent.values() for tap in islice(taps, MAX_HANGING_A_ROUTE))
        return longest_silent(filter(None, map(Tap.hanging, earliest)))

    def in_flight(self, question: Question, answer: Callable[[InFlight], None]) -> None:
        """Answers from a job of the scheduler's, which runs to its end even if the asker has gone."""
        self.scheduler.add(self._survey(question, answer))

    def beat(self, now: float) -> None:
        if self._open and self._next_check_at is not None and now >= self._next_check_at:
            self._next_check_at = None
            self.scheduler.add(self._check_silence(now))

    def _check_silence(self, began: float) -> Steps[None]:
        try:
            for tap in list(self._open):
                if tap in self._open and tap.check_silence():
                    self._silent[tap.route][tap] = None
                else:
                    self._silent[tap.route].pop(tap, None)
                yield
        finally:
            self._next_check_at = began + SILENCE_CHECK_SECONDS

    def _survey(self, question: Question, answer: Callable[[InFlight], None]) -> Steps[None]:
        taps, route, call_id = list(self._open), question.route, question.id
        by_route: Counter[str] = Counter()
        asked_for: list[Tap] = []
        hanging: list[Tap] = []
        for start in range(0, len(taps), COUNTED_A_STEP):
            some = taps[start : start + COUNTED_A_STEP]
            some = [tap for tap in some if route in (None, tap.route) and call_id in (None, tap.id)]
            by_route.update(tap.route for tap in some)
            asked_for += some
            hanging += [tap for tap in some if tap.stalled or tap.overdue]
            yield
        calls = []
        listed = dict.fromkeys(chain(hanging[: question.limit], asked_for[: question.limit]))
        for tap in islice(listed, question.limit):
            call = yield from tap.describe()
            if tap in self._open:
                calls.append(call)
            yield
        # A listed call has just been looked at, and may have resumed since the last check.
        still_hanging = sum(call.hanging for call in calls) + max(0, len(hanging) - question.limit)
        answer(joined([InFlight(by_route, still_hanging, calls)], question.limit))

    def _closed(self, tap: Tap) -> None:
        self._open.pop(tap, None)
        self._silent[tap.route].pop(tap, None)
