"""The life of one call.

    admit -> choose -> send -> head -> body -> finish

The first five phases run under one Deadline. Any of them may end the call by raising, and three things may end it from
outside by expiring the deadline: the client (it left, stopped reading or broke its framing), the upload's limits, and
the upstream's silence. Whichever it was, the call goes on to `finish` with one Failure or none, and leaves one record.
"""

import asyncio
import logging
from functools import partial
from os import urandom
from time import monotonic, time

from starlette.types import Scope

from proxy.errors import type_and_place
from proxy.model import Outcome
from proxy.observe.record import Admission, Transfer
from proxy.pipeline.request_copy import RequestHead
from proxy.pipeline.taps import Pipeline
from proxy.relay import failures
from proxy.relay.backpressure import Backpressure
from proxy.relay.client.link import link_of
from proxy.relay.deadline import Deadline
from proxy.relay.destination import Destination
from proxy.relay.failures import Failure
from proxy.relay.headers import ID_HEADER, UPGRADE, to_client, to_upstream
from proxy.relay.replicas.dispatch import Dispatch
from proxy.relay.replicas.fleets import Fleets
from proxy.relay.routes import Route
from proxy.relay.tunnel import pass_both_ways
from proxy.relay.upload import Upload
from proxy.relay.upstream.answer import SWITCHING_PROTOCOLS
from proxy.relay.upstream.interface import NotBegun, UpstreamAnswer, UpstreamError, UpstreamRequest
from proxy.relay.usage.asking import UsageAsking
from proxy.relay.usage.request import may_be_chat
from proxy.relay.usage.stream import UsageHider
from proxy.relay.watchdog import Watchdog

# How long an error answer waits for the rest of the request, which names the model that the call was for.
REST_OF_REQUEST_SECONDS = 0.5

log = logging.getLogger("tokenpulse")


class Refused(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def new_call_id(started_at: float) -> str:
    """It begins with the time, so that the history adds to the end of its indexes and not to a random page."""
    return f"{int(started_at):08x}{urandom(8).hex()}"


class Exchange:
    def __init__(
        self, route: Route, rest: bytes, scope: Scope, pipeline: Pipeline, fleets: Fleets, in_flight: int
    ) -> None:
        """`rest` is the path after the route's prefix."""
        self.transfer = Transfer()
        self._route = route
        self._rest = rest
        self._scope = scope
        self._link = link_of(scope)
        self._arrived = self._upstream_moved_at = self._link.arrived
        started_at = time() - (monotonic() - self._arrived)
        self.id = new_call_id(started_at)
        admission = Admission(self.id, route.name, started_at, in_flight, route.host, route.port)
        self._tap = pipeline.open(admission, self._request_head(), route.settings, self._arrived)
        self._dispatch = None if route.destination else Dispatch(fleets, route.name, self._tap, self.transfer)
        self._body_room = fleets.body_room
        self._asking: UsageAsking | None = None
        if route.usage_acceptance and may_be_chat(self._request_head()):
            self._asking = UsageAsking(route.usage_acceptance, self._tap, partial(pipeline.recorder.hint, route.name))
        self._deadline = Deadline()
        self._upload = Upload(self._link, self._tap, route.settings, self._deadline)
        self._backpressure = Backpressure(self._tap)
        # The time that a failed call waited for the rest of its request, which is no part of its duration.
        self._uncounted_seconds = 0.0

    async def run(self, refusal: Failure | None) -> None:
        """`refusal` is the relay's reason, if it has one, to take no more calls now."""
        link, limit = self._link, self._route.settings.read_timeout_seconds
        link.watch(self._deadline.expire, self._backpressure.set_blocked, patience_seconds=limit)
        silence = Watchdog(limit, self._upstream_fell_silent, self._upstream_excused_until)
        try:
            failure = await self._deadline.run(self._relay(refusal))
        except (Refused, UpstreamError) as error:
            failure = error.failure
        except asyncio.CancelledError:
            failure = failures.SHUT_DOWN
        except Exception as error:
            log.error("route %s: the relay failed with %s", self._route.name, type_and_place(error))
            failure = failures.PROXY_FAULT
        silence.stop()
        self._upload.let_go()
        if self._dispatch:
            self._dispatch.let_go(failure)
        await self._finish(failure)

    async def _relay(self, refusal: Failure | None) -> None:
        self._admit(refusal)
        if self._asking:
            await self._asking.change_request(self._request_head(), self._upload, self._body_room)
        destination = self._route.destination or await self._choose()
        answer = await self._send(destination)
        try:
            await self._head(answer)
            await self._body(answer)
        finally:
            self._backpressure.apply_to(None)
            answer.close()

    # The phases.

    def _admit(self, refusal: Failure | None) -> None:
        """Raises Refused for a call that must not reach an upstream. Needs nothing but the request's head."""
        if failure := refusal or self._link.failure:
            raise Refused(failure)
        if self._route.escapes(self._rest):
            raise Refused(failures.PATH_ESCAPES)
        # The parser lets no request through with two lengths.
        self._upload.declared_bytes = int(dict(self._scope["headers"]).get(b"content-length", 0))
        if failure := self._upload.past_limit():
            raise Refused(failure)

    async def _choose(self) -> Destination:
        """Picks one of the route's replicas, which may mean waiting for the body. Nothing has been sent yet."""
        assert self._dispatch is not None
        return await self._dispatch.choose(self._request_head(), self._upload)

    async def _send(self, destination: Destination) -> UpstreamAnswer:
        """Sends the request, its body as it arrives. Returns at the answer's head, even mid-upload.

        It goes on to another replica only while none can have begun it.
        """
        body = self._upload.for_upstream()
        while True:
            try:
                answer = await destination.upstream.send(self._request_to(destination, body), progress=self)
            except NotBegun as error:
                if self._dispatch is None:
                    raise
                destination = self._dispatch.move(error.failure, self._upload.can_resend)
                # The silence so far was another replica's.
                self._upstream_moved_at = monotonic()
            else:
                self._upload.settle()
                return answer

    async def _head(self, answer: UpstreamAnswer) -> None:
        """Gives the client the status and headers. From here on, a failure can only break the transfer."""
        self._upstream_moved_at = answer.headers_at
        self.transfer.headers_seconds = answer.headers_at - self._arrived
        headers = answer.headers
        if self._asking:
            upstream = self.transfer.upstream or self._route.netloc.decode()
            headers = await self._asking.answer_headers(answer, upstream)
        # Gemini can stream one JSON array, under the plain JSON media type.
        headers = to_client(headers, self.id, stream=self._rest.endswith(b"streamGenerateContent"))
        if answer.status == SWITCHING_PROTOCOLS:
            self._link.switch_protocols(headers + UPGRADE)
        else:
            self._link.begin(answer.status, headers)
            # A chunk that is here already takes the head along, unless it may be hidden.
            if not answer.body_at_hand or (self._asking and self._asking.hider):
                self._link.flush_head()
        self.transfer.status = answer.status
        self._tap.response_head(answer.status, answer.headers)

    async def _body(self, answer: UpstreamAnswer) -> None:
        """Passes each chunk from socket to socket, at the client's pace. Returns at the upstream's clean end."""
        self._backpressure.apply_to(answer)
        if answer.status == SWITCHING_PROTOCOLS:
            await pass_both_ways(self._upload, answer, self._forward)
        elif self._asking and (hider := self._asking.hider):
            try:
                await answer.push_to(partial(self._forward_without_usage, hider))
            finally:
                if rest := hider.close():
                    self._link.write(rest)
        else:
            await answer.push_to(self._forward, self._forward_last)

    def _forward(self, chunk: bytes, at: float) -> None:
        """Runs for every token, inside the upstream socket's callback."""
        self._upstream_moved_at = at
        self._link.write(chunk)
        self._tap.response_chunk(chunk, at - self._arrived, self._backpressure.waited_seconds)

    def _forward_last(self, chunk: bytes, at: float) -> None:
        self._link.write_last(chunk)
        self._tap.response_chunk(chunk, at - self._arrived, self._backpressure.waited_seconds)

    def _forward_without_usage(self, hider: UsageHider, chunk: bytes, at: float) -> None:
        self._upstream_moved_at = at
        # An empty write would end the client's chunked body.
        if shown := hider.feed(chunk):
            self._link.write(shown)
        self._tap.response_chunk(chunk, at - self._arrived, self._backpressure.waited_seconds)

    async def _finish(self, failure: Failure | None) -> None:
        """Every call ends here, with its upstream already let go.

        Tells the client, waits until the last byte has left or the client is gone, and hands over the record.
        """
        try:
            await self._end_answer(failure)
        except asyncio.CancelledError:
            failure = failure or failures.SHUT_DOWN
            self._link.abort()
        finally:
            self._record(failure)

    # The request, as its readers and its upstream get it.

    def _request_head(self) -> RequestHead:
        scope = self._scope
        return RequestHead(scope["method"], self._route.base_path + self._rest, scope["query_string"], scope["headers"])

    def _request_to(self, destination: Destination, body: bytes | Upload) -> UpstreamRequest:
        scope, upgrading = self._scope, self._link.upgrading
        target = (destination.base_path + self._rest) or b"/"
        if scope["query_string"]:
            target += b"?" + scope["query_string"]
        headers = to_upstream(scope["headers"], destination.host)
        if upgrading:
            headers += UPGRADE
        if self._asking:
            headers = self._asking.request_headers(headers)
        return UpstreamRequest(scope["method"], target, headers, body, upgrading)

    # The parts of finishing.

    async def _end_answer(self, failure: Failure | None) -> None:
        link = self._link
        # Reading the prompt of a refused call would make refusing as dear as serving.
        if failure is None or failure.outcome is not Outcome.REFUSED:
            self._upload.take()
        if failure is None:
            await link.end()
        elif failure in failures.NOBODY_TO_TELL:
            link.abort()
        elif link.answered or self.transfer.status is not None:
            await link.break_off()
        else:
            await self._answer_with(failure)

    async def _answer_with(self, failure: Failure) -> None:
        link = self._link
        if failure.outcome is not Outcome.REFUSED and not link.upgrading:
            began = monotonic()
            await self._upload.skip_rest(REST_OF_REQUEST_SECONDS)
            self._uncounted_seconds = monotonic() - began
        self.transfer.status = failure.status
        headers, body = failures.error_answer(failure, self._route.name, [(ID_HEADER, self.id.encode())])
        await link.send_whole(failure.status, headers, body)

    def _record(self, failure: Failure | None) -> None:
        link, transfer = self._link, self.transfer
        link.unwatch()
        self._backpressure.set_blocked(False)
        if failure is None and link.undelivered:
            failure = link.failure or failures.CLIENT_LEFT
        # Either side may end a WebSocket.
        ended_normally = transfer.status == SWITCHING_PROTOCOLS and failure is failures.CLIENT_LEFT
        if failure and not ended_normally:
            transfer.interruption, transfer.error = failure.outcome, failure.reason
            transfer.undelivered = link.undelivered
        if link.uploaded is not None:
            transfer.upload_seconds = link.uploaded - self._arrived
        transfer.client_wait_seconds = self._backpressure.waited_seconds
        transfer.duration_seconds = monotonic() - self._arrived - self._uncounted_seconds
        self._tap.end(transfer)

    # The upstream's progress, and its silence.

    def connected(self, seconds: float) -> None:
        self.transfer.connect_seconds = seconds + (self._dispatch.moving_seconds if self._dispatch else 0.0)

    def request_sent(self) -> None:
        self._upstream_moved_at = monotonic()
        self._tap.request_sent()

    def _upstream_excused_until(self) -> float:
        return max(self._upstream_moved_at, self._upload.last_active_at(), self._backpressure.last_applied_at())

    def _upstream_fell_silent(self) -> None:
        self._deadline.expire(failures.silence(self._route.settings.read_timeout_seconds))
