"""Probes each hop in turn: together, the probes would disturb each other's timing."""

import ssl
from dataclasses import dataclass

import orjson

from proxy.dialects.fields import Json
from proxy.errors import CannotRun
from proxy.observe.buffering.pulse_judge import judge
from proxy.probe.capture import capture
from proxy.probe.findings import Hop, Measurement, attribute
from proxy.probe.passive import event_arrivals, judge_passively
from proxy.probe.target import Target, pulse_behind, pulse_request
from proxy.probe.tokens import read_tokens


@dataclass(frozen=True, slots=True)
class OwnRequest:
    """The user's request, to be posted in place of a pulse's."""

    body: bytes
    parsed: Json


@dataclass(frozen=True, slots=True)
class Prober:
    dialect: str
    headers: dict[str, str]
    tls: ssl.SSLContext
    timeout_seconds: float
    request: OwnRequest | None

    async def probe(self, targets: list[Target]) -> list[Hop]:
        measurements = []
        for target in targets:
            try:
                if self.request:
                    measurements.append(await self._own_request(target, self.request))
                else:
                    measurements.append(await self._pulse(target))
            except CannotRun as error:
                raise CannotRun(f"cannot probe {target.shown}: {error}") from None
        return attribute(measurements)

    async def _pulse(self, target: Target) -> Measurement:
        target = pulse_behind(target, self.dialect)
        body = orjson.dumps(pulse_request(target))
        answer = await capture(target, body, self.headers, self.tls, self.timeout_seconds)
        tokens = read_tokens(answer)
        buffering = judge(tokens, answer.headers)
        sent, arrived = [token.sent for token in tokens], [token.arrived for token in tokens]
        return Measurement(target.shown, buffering, answer.headers, sent, arrived)

    async def _own_request(self, target: Target, request: OwnRequest) -> Measurement:
        answer = await capture(target, request.body, self.headers, self.tls, self.timeout_seconds)
        buffering = judge_passively(target.url, request.parsed, answer)
        arrived = event_arrivals(target.url, request.parsed, answer)
        return Measurement(target.shown, buffering, answer.headers, [], arrived)
