"""The ASGI handler for every routed request: it finds the route, counts calls in flight, and starts an Exchange."""

from collections import Counter

from starlette.types import Receive, Scope, Send

from proxy.export.metrics import Live
from proxy.pipeline.taps import Pipeline
from proxy.relay import failures
from proxy.relay.client.link import link_of
from proxy.relay.client.room import Room
from proxy.relay.exchange import Exchange
from proxy.relay.failures import Failure
from proxy.relay.replicas.fleets import Fleets
from proxy.relay.routes import Routes
from proxy.settings.schema import Settings


class Relay:
    def __init__(self, settings: Settings, pipeline: Pipeline) -> None:
        self.routes = Routes(settings)
        self.fleets = Fleets()
        self.stopping = False
        self.in_flight = 0
        # Calls in flight in the other workers, by route, as last heard.
        self.elsewhere: dict[str, int] = {}
        self._max_calls = settings.max_concurrent_calls
        self._pipeline = pipeline
        self._calls_by_route: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = self.routes.match(scope["raw_path"])
        if found is None:
            await failures.send_failure(send, failures.no_route([route.name for route in self.routes.all]), None, [])
            return
        route, rest = found
        if hint := route.signature_hint(scope["headers"]):
            self._pipeline.recorder.hint(route.name, hint)
        refusal = self._refusal(link_of(scope).room)
        load = self._calls_by_route[route.name] + self.elsewhere.get(route.name, 0) + 1
        exchange = Exchange(route, rest, scope, self._pipeline, self.fleets, load)
        self._calls_by_route[route.name] += 1
        self.in_flight += 1
        try:
            await exchange.run(refusal)
        finally:
            self._calls_by_route[route.name] -= 1
            self.in_flight -= 1
        if hint := route.path_hint(rest, exchange.transfer.status):
            self._pipeline.recorder.hint(route.name, hint)

    def _refusal(self, room: Room) -> Failure | None:
        if self.stopping:
            return failures.STOPPING
        in_flight = self.in_flight
        if in_flight + sum(self.elsewhere.values()) >= self._max_calls:
            return failures.too_many_calls(self._max_calls)
        if in_flight >= room.max_calls:
            return failures.out_of_descriptors(room.max_calls, room.descriptor_limit)
        return None

    async def reload(self, settings: Settings) -> None:
        """Calls in flight keep their connections; only idle ones are closed."""
        old, self.routes = self.routes, Routes(settings)
        old.close()
        self.fleets.configure(settings)

    def live(self) -> dict[str, Live]:
        calls, stalled = self._calls_by_route, self._pipeline.stalled_by_route()
        names = {route.name for route in self.routes.all} | {name for name, count in calls.items() if count}
        return {name: Live(calls[name], stalled[name]) for name in sorted(names)}
