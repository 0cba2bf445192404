"""Sends one call with the relay's own transport, and has a CallObserver measure it as the proxy would."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, time

import orjson

from proxy.model import Call, Headers, Outcome, run_steps
from proxy.observe.call import CallObserver
from proxy.observe.reads import Read
from proxy.observe.record import Admission, Transfer
from proxy.observe.request import header_map
from proxy.pipeline.finished import YARDSTICKS
from proxy.pipeline.held import HeldTime
from proxy.relay.upstream import open_upstream
from proxy.relay.upstream.interface import UpstreamError, UpstreamRequest
from proxy.replay.address import CHAT_PATH, Address

# After the first token, reads are parsed this many at a time: cheaper than singly, and too few to delay a send.
READS_IN_A_BATCH = 32
# Enough for any error's message, and for a list of models.
KEPT_BODY_BYTES = 256 * 1024
MESSAGE_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Reply:
    call: Call
    # The server's words if it refused the call, or ours if the transfer failed. Never holds the key.
    message: str = ""
    # This machine ran out of something, such as file descriptors.
    failed_here: bool = False
    # How long the first token may have lain unread while this process was held up.
    unread_seconds: float = 0.0


class _Unheard:
    def connected(self, seconds: float) -> None: ...

    def request_sent(self) -> None: ...


class Client:
    def __init__(self, address: Address, key: str, timeout_seconds: float) -> None:
        self.address = address
        self.held = HeldTime()
        self.has_key = bool(key)
        self._key = key
        self._timeout_seconds = timeout_seconds
        self._upstream = open_upstream(address.url, address.route)

    def close(self) -> None:
        self._upstream.close()

    async def chat(self, root: str, request: dict[str, object], on_begun: Callable[[], None] = lambda: None) -> Reply:
        body, path = orjson.dumps(request), root + CHAT_PATH
        began = monotonic()

        def lateness(at: float) -> float:
            return self.held.lateness(began + at)

        observer = CallObserver(Admission("replay", "replay", time()), YARDSTICKS, lateness)
        # The observer needs the parameters alone, and parsing the prompt again would only delay the send.
        run_steps(observer.request("POST", path, {}, [orjson.dumps(request | {"messages": []})]))
        observer.skip_prompt()
        reading = _Reading(observer, began, on_begun)
        transfer, failed_here = Transfer(), False
        try:
            await self._exchange(self._request("POST", path, body), reading, transfer)
        except UpstreamError as error:
            transfer.interruption, transfer.error = error.failure.outcome, _in_our_terms(error.failure.reason)
            failed_here = error.failure.fault == "proxy"
        except TimeoutError:
            transfer.interruption = Outcome.TIMEOUT
            transfer.error = f"the server sent nothing for {self._timeout_seconds:g} s (--timeout)"
        reading.flush()
        transfer.duration_seconds = monotonic() - began
        call = run_steps(observer.end(transfer)).call
        first_token = call.timing.first_token_seconds
        refused = call.outcome in (Outcome.HTTP_ERROR, Outcome.STREAM_ERROR) and not reading.has_begun
        message = transfer.error or (self._without_key(_message_in(reading.opening)) if refused else "")
        return Reply(call, message, failed_here, 0.0 if first_token is None else lateness(first_token))

    async def models(self, root: str) -> list[str]:
        """Empty if the server does not list them."""
        body = bytearray()
        try:
            async with asyncio.timeout(self._timeout_seconds):
                answer = await self._upstream.send(self._request("GET", f"{root}/models", b""), _Unheard())
                try:
                    await answer.push_to(lambda chunk, _: body.extend(chunk[: KEPT_BODY_BYTES - len(body)]))
                finally:
                    answer.close()
            return [self._without_key(str(model["id"])) for model in orjson.loads(body)["data"]]
        except (UpstreamError, TimeoutError, ValueError, LookupError, TypeError):
            return []

    async def _exchange(self, request: UpstreamRequest, reading: "_Reading", transfer: Transfer) -> None:
        async with asyncio.timeout(self._timeout_seconds):
            answer = await self._upstream.send(request, _Unheard())
        pushing = asyncio.create_task(answer.push_to(reading.take))
        try:
            transfer.status = answer.status
            reading.begin(answer.status, answer.headers, answer.headers_at)
            while not pushing.done():
                if (patience := reading.last_read_at + self._timeout_seconds - monotonic()) <= 0:
                    raise TimeoutError
                await asyncio.wait([pushing], timeout=patience)
            pushing.result()
        finally:
            pushing.cancel()
            answer.close()

    def _request(self, method: str, path: str, body: bytes) -> UpstreamRequest:
        headers = [(b"host", self.address.url.netloc), (b"user-agent", b"tokenpulse-replay")]
        if body:
            headers += [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        if self._key:
            headers.append((b"authorization", f"Bearer {self._key}".encode()))
        return UpstreamRequest(method, path.encode(), headers, body)

    def _without_key(self, text: str) -> str:
        return (text.replace(self._key, "[key]") if self._key else text)[:MESSAGE_CHARACTERS]


class _Reading:
    """Passes an answer's chunks to its observer: at once until the first token, then in batches."""

    def __init__(self, observer: CallObserver, began: float, on_begun: Callable[[], None]) -> None:
        # What came before the first token, which is where a server says why it refuses a call.
        self.opening = bytearray()
        self.has_begun = False
        self.last_read_at = began
        self._observer, self._began, self._on_begun = observer, began, on_begun
        self._reads: list[Read] = []

    def begin(self, status: int, headers: Headers, at: float) -> None:
        self._observer.head(status, header_map(headers))
        self.last_read_at = at

    def take(self, chunk: bytes, at: float) -> None:
        self.last_read_at = at
        self._reads.append((at - self._began, 0.0, chunk))
        if not self.has_begun:
            self.opening += chunk[: KEPT_BODY_BYTES - len(self.opening)]
            self.flush()
            if self._observer.answer_began:
                self.has_begun = True
                self._on_begun()
        elif len(self._reads) >= READS_IN_A_BATCH:
            self.flush()

    def flush(self) -> None:
        reads, self._reads = self._reads, []
        run_steps(self._observer.chunks(reads))


def _message_in(body: bytearray) -> str:
    """Servers put it under `error.message`, `error`, `message` or `detail`. A page of HTML has none."""
    events = re.findall(rb'^data:(.*"error".*)', body, re.MULTILINE)
    try:
        found = orjson.loads(events[-1] if events else body)
    except ValueError:
        return "" if body.lstrip().startswith(b"<") else body.decode(errors="replace").strip()
    for name in ("error", "message", "detail"):
        if isinstance(found, dict):
            found = found.get(name, found)
    return found if isinstance(found, str) else orjson.dumps(found).decode()


def _in_our_terms(reason: str) -> str:
    """The transport speaks of an upstream and of the proxy's settings."""
    return (
        reason.replace("the upstream", "the server")
        .replace("set ca_file", "give --ca-file")
        .replace(" (connect_timeout_seconds)", "")
    )
