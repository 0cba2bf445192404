"""The part of the dialects target that holds `add_usage` to changing only what it says."""

import json
from random import Random

from bench.fuzz.oracles import cut, require
from bench.fuzz.references import server_sent_events, spelling
from proxy.model import run_steps
from proxy.pipeline.request_copy import RequestHead
from proxy.relay.usage.request import change_for
from proxy.relay.usage.stream import UsageHider

CHAT = RequestHead("POST", b"/v1/chat/completions", b"", [])


def check_splice(body: bytes, random: Random) -> None:
    if (change := run_steps(change_for(CHAT, cut(body, random)))) is None:
        return
    splice = change.splice
    try:
        # Our parser lets a raw control character pass in some strings.
        before = json.loads(body, strict=False)
        expected = spelling(before | {"stream_options": (before.get("stream_options") or {}) | {"include_usage": True}})
    except RecursionError:
        return
    after = json.loads(body[: splice.start] + splice.text + body[splice.end :], strict=False)
    require(before["stream"] is True, "only a stream is made to ask for usage")
    require(spelling(after) == expected, "asking for usage changes nothing else")
    require(body[splice.start : splice.end] in (b"", b"null", b"false"), "asking for usage keeps the caller's bytes")


def check_hiding(stream: bytes, random: Random) -> None:
    shown = _shown([stream])
    if b'"usage"' not in stream and b"\\u" not in stream:
        require(shown == stream, "a stream without usage is left as it is")
    # llama.cpp's timings move to the event before, if that came in the same read.
    if b"timings" in stream:
        return
    require(shown == _shown(cut(stream, random)), "usage is hidden alike however the bytes are cut")
    try:
        sent = _other_than_usage(stream)
    except (ValueError, RecursionError):
        return
    require(_other_than_usage(shown) == sent, "hiding usage changes no other event or field")


def _shown(reads: list[bytes]) -> bytes:
    hider = UsageHider()
    return b"".join(map(hider.feed, reads)) + hider.close()


def _other_than_usage(stream: bytes) -> list[tuple[bytes, str]]:
    events = []
    for name, data in server_sent_events(stream):
        chunk = "the end" if data == b"[DONE]" else json.loads(data)
        if isinstance(chunk, dict) and chunk.get("usage") is None:
            chunk.pop("usage", None)
        elif isinstance(chunk, dict) and not chunk.get("error") and not _says_something(chunk.get("choices") or None):
            continue
        events.append((name, spelling(chunk)))
    return events


def _says_something(choices: object) -> bool:
    if isinstance(choices, dict):
        return any(_says_something(value) for key, value in choices.items() if key != "index")
    return any(map(_says_something, choices)) if isinstance(choices, list) else choices is not None
