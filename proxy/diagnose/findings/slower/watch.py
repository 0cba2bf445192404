"""One route's watch for a rise in first-token time or duration.

    call ─▶ sample ─▶ scores, by the past's yardstick ─▶ suspicion ─▶ alarm ─▶ onset ─▶ incident ─▶ finding

A route has at most one open incident. While it is open the past learns nothing, so a rise cannot become its own norm.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from proxy.diagnose.findings.slower.incident import Incident
from proxy.diagnose.findings.slower.onset import Onset, onset_of
from proxy.diagnose.findings.slower.past import Past
from proxy.diagnose.findings.slower.sample import PACE_CALLS, Sample
from proxy.diagnose.findings.slower.suspicion import DAY_SECONDS, Alarm, Cohort, Suspicion
from proxy.diagnose.findings.slower.wording import finding_of

# An onset is looked for among this many calls, which hold twenty of a canary that has a twentieth of the traffic.
LATEST_CALLS = 400
# A rise that returns within this time or these calls of its end is the same incident.
RELAPSE_SECONDS = 600
RELAPSE_CALLS = 20
# An open incident hides the next one, so after this long its level becomes the route's past.
ACCEPTED_AFTER_DAYS = 3
KEPT_FINDINGS = 20


class SlowerWatch(Struct):
    """A struct, so that its holder can save it as a field of its own."""

    route: str
    calls: int = 0
    # The latest start so far, as it stood at each of the last few calls.
    arrivals: list[float] = []
    latest: list[Sample] = []
    past: Past = field(default_factory=Past)
    suspicion: Suspicion = field(default_factory=Suspicion)
    incident: Incident | None = None
    # The last incident, which is the last of `resolved`, for as long as it may come back.
    ended: Incident | None = None
    ended_at_number: int = 0
    resolved: list[dict[str, Any]] = []

    def see(self, call: Sample | None, started_at: float) -> None:
        """Takes each generation, roughly in time order. One that has no sample still counts as an arrival."""
        self.calls += 1
        pace = self._pace(started_at)
        if call is None:
            return
        call.number, call.pace = self.calls, pace
        cohorts = self.suspicion.cohorts_of(call)
        if self.incident:
            self._follow(self.incident, call)
        else:
            self._look(call, cohorts)

    def findings(self, now: float | None = None, hanging: Iterable[object] = ()) -> list[dict[str, Any]]:
        """Whole findings, oldest first. Neither the time nor a silent call changes them: only measured calls do."""
        active = [finding_of(self.route, self.incident, self.past.yardstick, active=True)] if self.incident else []
        return [*map(dict, self.resolved), *active]

    def save(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def load(cls, saved: bytes) -> "SlowerWatch | None":
        try:
            return msgspec.msgpack.decode(saved, type=cls)
        except msgspec.DecodeError:
            return None

    def _pace(self, started_at: float) -> float | None:
        arrivals = self.arrivals
        arrivals.append(arrivals[-1] if arrivals and arrivals[-1] > started_at else started_at)
        if len(arrivals) <= PACE_CALLS:
            return None
        return (arrivals[-1] - arrivals.pop(0)) / PACE_CALLS

    def _look(self, call: Sample, cohorts: list[Cohort]) -> None:
        self.latest.append(call)
        if len(self.latest) > LATEST_CALLS:
            del self.latest[0]
        alarms = self.suspicion.add(call, cohorts, self.past.yardstick, self.past.stride)
        if alarms:
            if onset := self._best_onset(alarms):
                self._open(onset)
                return
            self.suspicion.refuse(alarms, call.number)
        self.past.add(call, self.suspicion)

    def _best_onset(self, alarms: list[Alarm]) -> Onset | None:
        onsets = [onset_of(alarm, self.latest, self.past, self.suspicion.cohorts.values()) for alarm in alarms]
        return max(filter(None, onsets), key=lambda onset: onset.weight, default=None)

    def _open(self, onset: Onset) -> None:
        if self.ended and self._is_relapse(self.ended, onset):
            self.incident = self.ended
            self.incident.resume(onset, self.past.yardstick)
            self.resolved.pop()
        else:
            self.incident = Incident.at(onset, self.past.yardstick)
        self.past.forget_from(onset.slow[0].number)
        self.suspicion.clear()
        self.latest, self.ended = [], None

    def _is_relapse(self, ended: Incident, onset: Onset) -> bool:
        first = onset.slow[0]
        soon = first.started_at - ended.last_seen_at <= RELAPSE_SECONDS
        soon = soon or first.number - self.ended_at_number <= RELAPSE_CALLS
        return soon and ended.can_resume(onset)

    def _follow(self, incident: Incident, call: Sample) -> None:
        incident.add(call, self.past.yardstick)
        if incident.recovery + incident.others_recovery >= self.suspicion.alarm_level(
            incident.signal, self.past.stride
        ):
            if incident.was_burst:
                self.incident = None
                return
            self._close(incident)
            self.ended, self.ended_at_number = incident, call.number
        elif incident.last_seen_at - incident.started_at > ACCEPTED_AFTER_DAYS * DAY_SECONDS:
            self._close(incident)
            self.resolved[-1]["text"] += f" It did not recover: after {ACCEPTED_AFTER_DAYS} days this became its norm."
            self.past = Past()

    def _close(self, incident: Incident) -> None:
        self.resolved.append(finding_of(self.route, incident, self.past.yardstick, active=False))
        del self.resolved[:-KEPT_FINDINGS]
        self.incident = None
