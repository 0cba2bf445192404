"""Judges any streaming answer from its arrivals alone, as the proxy judges an upstream's."""

import httpx

from proxy.dialects import recognise
from proxy.dialects.fields import Json, dump
from proxy.errors import CannotRun
from proxy.framing.decompress import Decoder, Unreadable
from proxy.model import Buffering, Outcome
from proxy.pipeline.finished import FinishedCall, observe_finished
from proxy.probe.capture import MAX_ANSWER_BYTES, Capture

BROKEN = {Outcome.INCOMPLETE: "the stream broke off", Outcome.STREAM_ERROR: "the stream reported an error"}


def judge_passively(url: httpx.URL, request: Json, answer: Capture) -> Buffering:
    reads = [(arrived, 0.0, data) for arrived, data in answer.reads]
    body = dump(request).encode(errors="replace")
    finished = FinishedCall(_path_of(url), body, answer.status, answer.headers, reads, upstream_host=url.host)
    call = observe_finished(finished).call
    if call.outcome in BROKEN:
        raise CannotRun(BROKEN[call.outcome])
    return call.buffering


def event_arrivals(url: httpx.URL, request: Json, answer: Capture) -> list[float]:
    """One time for each event, since a burst is often a single read. Reads stand in if the events cannot be told."""
    dialect, parameters = recognise("POST", _path_of(url), request)
    media_type = answer.headers.get("content-type", "").partition(";")[0].strip().lower()
    arrivals: list[float] = []
    if framer := dialect.framer(media_type, parameters):
        try:
            decoder = Decoder(answer.headers.get("content-encoding", ""), MAX_ANSWER_BYTES)
            for arrived, raw in answer.reads:
                arrivals += [arrived for data in decoder.feed(raw) for _ in framer.feed(data)]
        except Unreadable:
            arrivals = []
    return arrivals or [arrived for arrived, _ in answer.reads]


def _path_of(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]
