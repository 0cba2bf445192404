"""The exporting process: records come in on standard input until it closes, and progress goes out."""

import os
import signal
import sys
import threading
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

import msgspec

import proxy.lean_httpx  # noqa: F401
from proxy.errors import CannotRun, type_and_place
from proxy.export.spans.progress import Progress
from proxy.export.spans.tally import Tally
from proxy.export.spans.variables import tidy
from proxy.model import Call
from proxy.observe.span_facts import SpanFacts

if TYPE_CHECKING:
    from proxy.export.spans.tracing import Tracing

# More often than anyone scrapes.
REPORT_SECONDS = 0.25
# How long a stopping proxy waits for the collector. A healthy one takes a batch in well under a second.
FLUSH_SECONDS = 3


def main() -> None:
    # A service manager signals every process at once, and the proxy still has calls to finish.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    tally = Tally()
    try:
        tracing = _set_up(tally)
    except CannotRun as error:
        _report(Progress(refusal=str(error)))
        return
    reading = _started(threading.Thread(target=_read_records, args=(tracing, tally), daemon=True))
    _report_while(reading, tally, float("inf"))
    flushing = _started(threading.Thread(target=tracing.flush, daemon=True))
    _report_while(flushing, tally, monotonic() + FLUSH_SECONDS)


def _set_up(tally: Tally) -> "Tracing":
    tidy(os.environ)
    # Left to itself, gRPC writes a line to the proxy's standard error for each failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        from proxy.export.spans.tracing import Tracing

        return Tracing(os.environ, tally)
    except ImportError:
        raise CannotRun(
            "the OTEL_* variables need OpenTelemetry's SDK; reinstall tokenpulse with its extra, [otlp]"
        ) from None
    except (ValueError, OSError, RuntimeError) as error:
        raise CannotRun(f"OpenTelemetry's SDK refuses the OTEL_* variables: {error}") from None


def _read_records(tracing: "Tracing", tally: Tally) -> None:
    decoder = msgspec.json.Decoder(tuple[Call, SpanFacts])
    has_failed = False
    for line in sys.stdin.buffer:
        try:
            tracing.add(*decoder.decode(line))
        except Exception as error:
            tally.count("dropped")
            if not has_failed:
                tally.remark(f"a span was lost to {type_and_place(error)}; calls are not affected")
            has_failed = True


def _started(thread: threading.Thread) -> threading.Thread:
    thread.start()
    return thread


def _report_while(thread: threading.Thread, tally: Tally, deadline: float) -> None:
    while True:
        thread.join(REPORT_SECONDS)
        is_over = not thread.is_alive() or monotonic() > deadline
        _report(tally.take())
        if is_over:
            return


def _report(progress: Progress) -> None:
    if progress != Progress():
        # The proxy may have been killed, and its last spans are still worth exporting.
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), msgspec.json.encode(progress) + b"\n")


if __name__ == "__main__":
    main()
    # An ordinary exit would wait for a thread that a silent collector still holds.
    os._exit(0)
