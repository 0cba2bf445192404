"""Counts one route's judged calls, and hands what is wrong with each to the tracker of that symptom."""

from msgspec import Struct, field

from proxy.diagnose.findings.capacity import LoadSample
from proxy.diagnose.findings.daily_loss import Ledger, PromptsByHour
from proxy.diagnose.findings.judgement import Cancellation, Judgement, SeenFault
from proxy.diagnose.findings.sighting import Judged, Sighting
from proxy.diagnose.findings.symptoms import Symptom
from proxy.diagnose.findings.tracker import FAULTS, MISSED_TARGETS, Tracker

# A client has given up, and not just cancelled, once it has waited this many times the usual wait.
PATIENCE_IN_USUAL_WAITS = 3
# The usual wait follows about this many calls.
USUAL_WAIT_CALLS = 50
# Enough starts of answered calls to tell whether those still hanging are strays.
KEPT_STARTS = 200
KEPT_CANCELLATIONS = 200


class RouteWatch(Struct):
    # What its calls were judged by, where that is not their own first-token target.
    target_seconds: float | None
    # By symptom, and for the cache by cause too.
    trackers: dict[tuple[Symptom, str], Tracker] = {}

    # Calls that were answered or failed.
    attempts: Judged = field(default_factory=Judged)
    answers: Judged = field(default_factory=Judged)
    timed_streams: Judged = field(default_factory=Judged)
    judged_streams: Judged = field(default_factory=Judged)
    prompts: Judged = field(default_factory=Judged)
    first_tokens: Judged = field(default_factory=Judged)
    durations: Judged = field(default_factory=Judged)

    usual_first_token: float | None = None
    usual_unstreamed_wait: float | None = None
    answered_starts: list[float] = []
    # A record alone does not show them, so a list of a finding's calls must be told.
    cancellations: list[Cancellation] = []
    load: LoadSample = field(default_factory=LoadSample)
    prompts_by_hour: PromptsByHour = field(default_factory=PromptsByHour)
    # By the cause of a cache fault.
    ledgers: dict[str, Ledger] = {}

    def judged(self, symptom: Symptom) -> Judged:
        match symptom:
            case Symptom.NO_USAGE:
                return self.answers
            case Symptom.STALL:
                return self.timed_streams
            case Symptom.BUFFERED:
                return self.judged_streams
            case Symptom.CACHE_FAULT:
                return self.prompts
            case Symptom.LATE_FIRST_TOKEN:
                return self.first_tokens
            case Symptom.LATE_END:
                return self.durations
            case _:
                return self.attempts

    def add(self, call: Judgement, started_at: float) -> None:
        if call.cancellation and call.as_a_hang and self._gave_up(call.cancellation):
            call = call.as_a_hang
        if call.is_answer:
            self._learn_usual_wait(call, started_at)
        if call.answered is not None:
            self.attempts.add(started_at, call.answered)
        if call.gave_usage is not None:
            self.answers.add(started_at, call.gave_usage)
        if call.unbuffered is not None:
            self.judged_streams.add(started_at, call.unbuffered)
        if call.unstalled is not None:
            self.timed_streams.add(started_at, call.unstalled)
        if call.kept_its_prefix is not None:
            self.prompts.add(started_at, call.kept_its_prefix)
            self.prompts_by_hour.add(started_at)
        for fault in call.faults:
            self._see_fault(fault)
        if call.began_in_time is not None:
            self.first_tokens.add(started_at, call.began_in_time)
            if call.under_load:
                self.load.add(call.under_load)
            if call.late_first_token:
                self._see_late_first_token(call.late_first_token)
        if call.ended_in_time is not None:
            self.durations.add(started_at, call.ended_in_time)
            if call.late_end:
                self._tracker(Symptom.LATE_END).see(call.late_end, self.durations.calls, MISSED_TARGETS)

    def _gave_up(self, left: Cancellation) -> bool:
        """If the client did not, its cancellation is noted."""
        usual = self.usual_first_token if left.streamed else self.usual_unstreamed_wait
        if left.seconds >= PATIENCE_IN_USUAL_WAITS * (usual or 0):
            return True
        self.cancellations.append(left)
        del self.cancellations[:-KEPT_CANCELLATIONS]
        return False

    def _learn_usual_wait(self, answer: Judgement, started_at: float) -> None:
        self.answered_starts.append(started_at)
        if len(self.answered_starts) >= 2 * KEPT_STARTS:
            del self.answered_starts[:-KEPT_STARTS]
        if answer.first_token is not None:
            self.usual_first_token = _follow(self.usual_first_token, answer.first_token)
        elif answer.duration is not None:
            self.usual_unstreamed_wait = _follow(self.usual_unstreamed_wait, answer.duration)

    def _see_late_first_token(self, sighting: Sighting) -> None:
        tracker = self._tracker(Symptom.LATE_FIRST_TOKEN)
        earlier = tracker.episodes[-1] if tracker.episodes else None
        if (episode := tracker.see(sighting, self.first_tokens.calls, MISSED_TARGETS)) is None:
            return
        if earlier and episode is not earlier:
            earlier.capacity = self.load.capacity(earlier)
            self.load.restart()
        self.load.keep_recent()

    def _see_fault(self, fault: SeenFault) -> None:
        if fault.cause:
            if fault.cause not in self.ledgers:
                self.ledgers[fault.cause] = Ledger()
            self.ledgers[fault.cause].enter(fault.sighting, fault.nanodollars_lost)
        place = self.judged(fault.symptom).calls
        self._tracker(fault.symptom, fault.cause).see(fault.sighting, place, FAULTS, fault.advice)

    def _tracker(self, symptom: Symptom, cause: str = "") -> Tracker:
        if (tracker := self.trackers.get((symptom, cause))) is None:
            tracker = self.trackers[symptom, cause] = Tracker()
        return tracker


def _follow(usual: float | None, seconds: float) -> float:
    return seconds if usual is None else usual + (seconds - usual) / USUAL_WAIT_CALLS
