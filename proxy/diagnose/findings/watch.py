"""Every route's watch, and their findings in one ranked list."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Generic

import msgspec

from proxy.diagnose.figures import Figures
from proxy.diagnose.findings.causes import without_effects
from proxy.diagnose.findings.describing import findings_of
from proxy.diagnose.findings.evidence import Evidence, evidence_of
from proxy.diagnose.findings.finding import Json, ranked
from proxy.diagnose.findings.hanging import add_hanging
from proxy.diagnose.findings.route import RouteWatch
from proxy.diagnose.findings.slower import SlowerWatch
from proxy.diagnose.group import MAX_ROUTE_CHARACTERS
from proxy.diagnose.record import Record
from proxy.model import OTHER, Hanging, Steps, T, run_steps

# Raise it whenever a saved watch would be read differently. The holder then rebuilds it from the calls.
VERSION = 3
# No configuration has as many routes, but a foreign log may. Further routes share one watch.
MAX_ROUTES = 500
# As many as a person would scroll through.
MOST_RESOLVED = 50


class _Saved(msgspec.Struct, Generic[T]):
    version: int
    target_seconds: float | None
    routes: dict[str, T]
    slower: dict[str, bytes]


class Watch:
    def __init__(self, target_seconds: float | None = None) -> None:
        """`target_seconds` takes the place of each record's own first-token target."""
        self.target_seconds = target_seconds
        self._routes: dict[str, RouteWatch] = {}
        self._slower: dict[str, SlowerWatch] = {}

    def add(self, record: Record, started_at: float, figures: Figures) -> None:
        """Takes calls roughly in time order, by their starts or by their ends."""
        self.see((evidence_of(record, started_at, figures, self.target_seconds),))

    def see(self, calls: Iterable[Evidence]) -> None:
        """A watch at a time. That is quicker than a call at a time, as its state stays in the processor's cache."""
        by_route: defaultdict[str, list[Evidence]] = defaultdict(list)
        for call in calls:
            by_route[call.route if call.route in self._routes else self._admit(call.route)].append(call)
        for name, its_calls in by_route.items():
            route, slower = self._routes[name], self._slower[name]
            for call in its_calls:
                route.add(call.judgement, call.started_at)
            for call in its_calls:
                if call.is_generation:
                    slower.see(call.sample, call.started_at)

    def findings(self, now: float | None = None, hanging: Iterable[Hanging] = ()) -> list[Json]:
        """Ranked. `now` only dates the calls that are still hanging. Asking changes nothing."""
        return ranked(run_steps(self.every_finding(now, hanging)), MOST_RESOLVED)

    def every_finding(self, now: float | None, hanging: Iterable[Hanging]) -> Steps[list[Json]]:
        """In no order, and with all the resolved ones that are remembered, for a reader who selects among them."""
        silent: defaultdict[str, list[Hanging]] = defaultdict(list)
        for call in hanging:
            silent[call.route].append(call)
        found = []
        for name in self._routes | silent:
            route = self._routes.get(name) or RouteWatch(self.target_seconds)
            findings = list(findings_of(route))
            if name in silent:
                add_hanging(findings, silent[name], route.answered_starts, now)
            found += [finding.as_json(name) for finding in without_effects(findings)]
            yield
        for slower in self._slower.values():
            found += slower.findings(now)
            yield
        return found

    def save(self) -> bytes:
        return run_steps(self.saving())

    def saving(self) -> Steps[bytes]:
        """A watch at a time, since nothing else runs while one is encoded."""
        routes, slower = {}, {}
        for name, route in self._routes.items():
            routes[name] = msgspec.Raw(msgspec.msgpack.encode(route))
            yield
            slower[name] = self._slower[name].save()
            yield
        return msgspec.msgpack.encode(_Saved(VERSION, self.target_seconds, routes, slower))

    @classmethod
    def load(cls, saved: bytes) -> "Watch | None":
        """None for anything but what this version saved."""
        try:
            state = msgspec.msgpack.decode(saved, type=_Saved[RouteWatch])
        except msgspec.DecodeError:
            return None
        if state.version != VERSION:
            return None
        watch = cls(state.target_seconds)
        watch._routes = state.routes
        for name in state.routes:
            if (slower := SlowerWatch.load(state.slower.get(name, b""))) is None:
                return None
            watch._slower[name] = slower
        return watch

    def _admit(self, route: str) -> str:
        """The name under which the route is watched."""
        route = route[:MAX_ROUTE_CHARACTERS]
        if route not in self._routes and len(self._routes) >= MAX_ROUTES:
            route = OTHER
        if route not in self._routes:
            self._routes[route] = RouteWatch(self.target_seconds)
            self._slower[route] = SlowerWatch(route)
        return route
