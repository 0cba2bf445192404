"""The proxy of one `tokenpulse run`. Each route has a loopback port to itself, on which it takes every path.

A path prefix would not do, since frameworks decide what to add to a base URL by the path that it already has.
"""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.types import Receive, Scope, Send

from proxy.cache.digesting import Arrival
from proxy.model import Steps
from proxy.observe.call import Observation
from proxy.pipeline.recorder import Output, Recording
from proxy.runtime.listening import listen, serving
from proxy.runtime.patient_pipeline import PatientPipeline
from proxy.runtime.relaying import RelayingProcess
from proxy.runtime.service import OneProcess
from proxy.settings.schema import BUILT_IN_ROUTES, Settings

LOOPBACK = "127.0.0.1"
# The Vercel AI SDK adds /v1 to Anthropic's own address, and to no other. So it leaves it out when it is given ours.
ANTHROPIC_RESOURCES = (b"messages", b"files", b"skills")


class TemporaryProxy(OneProcess):
    def __init__(
        self, settings: Settings, outputs: Mapping[str, Output], on_prompt: Callable[[Arrival], None] | None
    ) -> None:
        self._on_prompt = on_prompt
        super().__init__(settings, listen(LOOPBACK, 0))
        self.records.outputs.update(outputs)
        self._listeners = {name: listen(LOOPBACK, 0) for name in settings.routes}
        self.ports: dict[str, int] = {name: each.getsockname()[1] for name, each in self._listeners.items()}

    @property
    def calls_in_flight(self) -> int:
        return self.relaying.relay.in_flight

    def _relaying_process(self) -> RelayingProcess:
        recorder: Recording = self.records.recorder
        if self._on_prompt:
            recorder = _ShowingPrompts(recorder, self._on_prompt)
        return RelayingProcess(self.settings, recorder, self.admin, self.records.metrics.note_lag, PatientPipeline)

    @asynccontextmanager
    async def _relaying(self) -> AsyncIterator[None]:
        async with super()._relaying(), AsyncExitStack() as servers:
            for route, listener in self._listeners.items():
                await servers.enter_async_context(serving(partial(self._relay, route), listener, self.settings))
            yield

    async def _relay(self, route: str, scope: Scope, receive: Receive, send: Send) -> None:
        path: bytes = scope["raw_path"]
        is_anthropics = self.settings.routes[route].upstream == BUILT_IN_ROUTES["anthropic"]
        if is_anthropics and path[1:].partition(b"/")[0] in ANTHROPIC_RESOURCES:
            path = b"/v1" + path
        if path.startswith(b"/"):
            scope["raw_path"] = f"/{route}".encode() + path
        await self.relaying.relay(scope, receive, send)


class _ShowingPrompts:
    """A recorder that shows each prompt to someone else, too."""

    def __init__(self, recorder: Recording, on_prompt: Callable[[Arrival], None]) -> None:
        self.traces = recorder.traces
        self._recorder = recorder
        self._on_prompt = on_prompt

    def arrive(self, arrival: Arrival) -> Steps[None]:
        yield from self._recorder.arrive(arrival)
        self._on_prompt(arrival)

    def expect(self) -> None:
        self._recorder.expect()

    def can_compare(self) -> bool:
        return self._recorder.can_compare()

    def answer(self, call_id: str) -> None:
        self._recorder.answer(call_id)

    def add(self, observation: Observation) -> None:
        self._recorder.add(observation)

    def lose(self, call_id: str) -> None:
        self._recorder.lose(call_id)

    def hint(self, route: str, hint: str) -> None:
        self._recorder.hint(route, hint)
