"""One call, observed: `request`, `head`, `chunks` any number of times, and `end`, which always gives a record.

Any step but `end` may be left out, as when a call is refused or the proxy has no time for it. A fault in a step is
contained here. It costs the measurements of that step, and is counted in the record.
"""

from collections.abc import Sequence
from dataclasses import field

from proxy.dialects import other
from proxy.dialects.base import CacheClues, Parameters
from proxy.dialects.charges import special_service_in
from proxy.dialects.fields import Json
from proxy.dialects.layouts.surroundings import add_surroundings, setting_headers
from proxy.dialects.parsing import OwnLists
from proxy.dialects.prompt import Prompt
from proxy.errors import type_and_place
from proxy.model import COMPLETED, Call, Hanging, Shed, Steps, immutable
from proxy.observe.billing import Billing, Order, billing_of
from proxy.observe.reads import Read
from proxy.observe.record import Admission, Transfer, add_request, answer_fields, record_of_transfer
from proxy.observe.replica_header import replica_named
from proxy.observe.request import Caller, NoRoom, TakeRoom, read_caller, read_request
from proxy.observe.response import ResponseObserver
from proxy.observe.span_facts import SpanFacts, operation_of
from proxy.observe.yardsticks import Lateness, Yardsticks, never_late

# Until the request has been read.
NO_PARAMETERS, NO_CALLER = Parameters(), Caller()


@immutable
class Observation:
    call: Call
    cache_clues: CacheClues
    # Advice for the operator. It holds nothing that a caller chose.
    hints: Sequence[str]
    billing: Billing | None = None
    span: SpanFacts | None = field(default=None, kw_only=True)


class CallObserver:
    def __init__(self, admission: Admission, yardsticks: Yardsticks, lateness: Lateness = never_late) -> None:
        self.admission = admission
        self.parameters = NO_PARAMETERS
        self.caller = NO_CALLER
        self._yardsticks = yardsticks
        self._lateness = lateness
        self._dialect = other.DIALECT
        self._method: str | None = None
        self._operation: str | None = None
        # The parsed request, held only from `request` until `prompt` or `skip_prompt`.
        self._body: Json = {}
        self._setting_headers: dict[str, str] = {}
        self._order = Order(admission.upstream_host)
        self._response: ResponseObserver | None = None
        self._final_answer_id: str | None = None
        self._named_replica: str | None = None
        self._shed: Shed | None = None
        self._errors = 0
        self._hints: list[str] = []

    def request(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: list[bytes] | None,
        *,
        lost: bool = False,
        histories: OwnLists | None = None,
        take_room: TakeRoom | None = None,
    ) -> Steps[None]:
        """`body` is None if it is not at hand. With `lost`, that is the upload's doing or ours, and so no error."""
        self._method = method
        try:
            self.caller = read_caller(headers)
            try:
                request = yield from read_request(method, path, headers, body, histories, take_room)
            except NoRoom:
                self.skip_request_body()
                request, lost = (yield from read_request(method, path, headers, None)), True
        except Exception as error:
            self.note_fault(error)
            return
        self._dialect, self.parameters = request.dialect, request.parameters
        self._operation = operation_of(request.dialect, path)
        self._body = request.body if request.dialect.lay_out else {}
        self._setting_headers = setting_headers(headers)
        self._order.asks_for = special_service_in(request.body)
        self._errors += request.unreadable and not lost

    def prompt(self) -> Steps[Prompt | None]:
        """The request's prompt, for the cache diagnosis. The observer keeps none of it."""
        body, self._body = self._body, {}
        headers, self._setting_headers = self._setting_headers, {}
        if not body or self._dialect.lay_out is None:
            return None
        try:
            yield
            prompt = yield from self._dialect.lay_out(body, self.parameters)
            add_surroundings(prompt, self._dialect.name, self.admission.upstream_host, headers)
            self._order.note_breakpoints(prompt)
            return prompt
        except Exception as error:
            self.note_fault(error)
            return None

    def skip_prompt(self) -> None:
        """There is no time to compare the prompt."""
        if self._body:
            self._body = {}
            self._shed = self._shed or "comparison"

    def skip_request_body(self) -> None:
        """There was no room for a copy of the request's body."""
        self._shed = "reading"

    def head(self, status: int, headers: dict[str, str]) -> None:
        try:
            if header := self.admission.upstream_header:
                self._named_replica = replica_named(headers.get(header.lower(), ""))
            self._response = ResponseObserver(
                self._dialect,
                self.parameters,
                status,
                headers,
                self._yardsticks,
                self._lateness,
                self.admission.upstream_host,
            )
        except Exception as error:
            self.note_fault(error)

    def chunks(self, reads: list[Read]) -> Steps[None]:
        if response := self._response:
            try:
                yield from response.feed(reads)
            except Exception as error:
                response.stop_reading()
                self.note_fault(error)

    def skip_answer(self) -> None:
        """There is no time, or no room, to read the rest of the answer."""
        if self._response and self._response.reading:
            self._response.stop_reading()
            self._shed = "reading"

    @property
    def held_bytes(self) -> int:
        """Of an event that is unfinished, or of an unstreamed answer so far."""
        return self._response.events.framer.held_bytes if self._response else 0

    @property
    def wants_chunks(self) -> bool:
        return self._response is not None and self._response.reading

    @property
    def awaits_first_token(self) -> bool:
        """Whether a chunk still to come may show that the model is past the prompt."""
        response = self._response
        return response is None or (response.reader is not None and not response.begun)

    @property
    def answer_began(self) -> bool:
        return self._response is not None and self._response.begun

    @property
    def first_token_at(self) -> float | None:
        return self._response.timing.first_token if self._response else None

    @property
    def streams_unread(self) -> bool:
        """Whether the answer is a stream in which no token will be seen."""
        response = self._response
        return response is not None and response.streamed and not (response.reader and response.reading)

    @property
    def answer_id(self) -> str | None:
        """The id by which a later call may name what this answer stored, from the first event that shows it."""
        reader = self._response.reader if self._response else None
        return reader.answer_id if reader else self._final_answer_id

    def is_silent(self, now: float, client_wait: float) -> bool:
        """Whether the stream is stalled at this moment, going by the chunks that have been given so far."""
        response = self._response
        if response is not None and response.timing.last_token is not None:
            return response.is_silent(now, client_wait)
        if response is None:
            expects_tokens = bool(self.parameters.stream) and self._dialect.generates
        else:
            expects_tokens = response.expects_tokens
        return expects_tokens and now - self._lateness(now) > self._yardsticks.first_token_stall_seconds

    def is_overdue(self, now: float) -> bool:
        """Whether an unstreamed generation has waited past its duration target, or without one as long as a stall."""
        streamed = self.parameters.stream or (self._response is not None and self._response.streamed)
        if streamed or not self._dialect.generates:
            return False
        target = self.admission.targets(self.parameters.model).duration_seconds
        return now - self._lateness(now) > (target or self._yardsticks.first_token_stall_seconds)

    def as_hanging(self, now: float, client_wait: float) -> Hanging:
        response, admission = self._response, self.admission
        if response is not None and response.timing.last_token is not None:
            seconds = response.events.seconds_silent(now, client_wait)
        else:
            seconds = now - self._lateness(now)
        return Hanging(admission.route, self.parameters.model, admission.started_at, round(seconds, 3))

    def end(self, transfer: Transfer) -> Steps[Observation]:
        call = record_of_transfer(self.admission, transfer)
        add_request(call, self.caller, self._dialect, self.parameters)
        call.targets = self.admission.targets(self.parameters.model)
        if self._named_replica and call.upstream is None:
            call.upstream, call.upstream_reason = self._named_replica, "header"
        # A traceback can keep this observer alive for a while, and must not keep any text.
        response, self._response, self._body = self._response, None, {}
        if response:
            yield from self._add_answer(call, response, transfer)
        call.shed, call.observer_errors = self._shed, self._errors
        lacks_usage = call.outcome in COMPLETED and call.usage.input_tokens is None and call.shed != "reading"
        if self.parameters.usage_hint and lacks_usage:
            self._hints.append(f"streams carry no usage; {self.parameters.usage_hint}")
        clues = response.cache_clues() if response else CacheClues()
        self._final_answer_id = clues.answer_id
        span = self._span_facts() if self.admission.traced else None
        return Observation(call, clues, self._hints, billing_of(call, self._order, response), span=span)

    def _span_facts(self) -> SpanFacts:
        admission = self.admission
        return SpanFacts(
            started_at=admission.started_at,
            upstream_host=admission.upstream_host,
            upstream_port=admission.upstream_port,
            method=self._method,
            operation=self._operation,
            trace_headers=self.caller.trace_headers,
        )

    def _add_answer(self, call: Call, response: ResponseObserver, transfer: Transfer) -> Steps[None]:
        try:
            cleanly = transfer.interruption is None
            yield from response.close(transfer.duration_seconds, transfer.client_wait_seconds, cleanly)
            # They are worked out first, so that a fault leaves none of them in the record.
            for name, value in answer_fields(response, transfer, call.timing).items():
                setattr(call, name, value)
        except Exception as error:
            self.note_fault(error)
        self._errors += response.events.errors
        if fault := response.events.first_error:
            self._hints.append(f"a measurement was lost to {fault}; the call was relayed unchanged")

    def note_fault(self, error: Exception) -> None:
        self._errors += 1
        self._hints.append(
            f"the {self._dialect.name} observer failed with {type_and_place(error)}; calls are not affected"
        )
