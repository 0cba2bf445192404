"""What the calls carry. Each ordinary body is unique, so that one delivered to the wrong call shows."""

import gzip
import re
import sys
from functools import cache
from random import Random

import brotli
import orjson

from bench.faults.prompts import Message, Prompt
from bench.faults.text import prose

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CODINGS = ("gzip", "br", "zstd")
DONE = b"data: [DONE]\n\n"
# Past the proxy's limit for a decompressed answer.
BOMB_MEGABYTES = 136
_MODEL = "gpt-4o-mini"
_CHARACTERS_A_TOKEN = 4
_CACHE_BLOCK_TOKENS = 128
_FEWEST_CACHED_TOKENS = 1024
_EVENT_START = b'data: {"id":"chatcmpl-%x","object":"chat.completion.chunk","model":"%b","choices":'
_USAGE_EVENT = re.compile(rb'data: \{"id":[^\n]*"choices":\[\],"usage":[^\n]*\n\n')
_NULL_USAGE = b',"usage":null'
_BAD_EVENTS = (
    b"data: {\n\n",
    b"data: \xff\xfe\x00\n\n",
    b'data: {"choices": 7}\n\n',
    b"data: " + b"[" * 5000 + b"\n\n",
)


def request(prompt: Prompt, stream: bool) -> bytes:
    return orjson.dumps({"model": _MODEL, "stream": stream, "messages": prompt.messages})


def _tokens(messages: list[Message]) -> int:
    return sum(len(message["content"]) for message in messages) // _CHARACTERS_A_TOKEN


def _usage(prompt: Prompt, output_tokens: int) -> dict[str, object]:
    cached = _tokens(prompt.messages[: prompt.cached_messages]) // _CACHE_BLOCK_TOKENS * _CACHE_BLOCK_TOKENS
    return {
        "prompt_tokens": _tokens(prompt.messages),
        "completion_tokens": output_tokens,
        "prompt_tokens_details": {"cached_tokens": cached if cached >= _FEWEST_CACHED_TOKENS else 0},
    }


def events(random: Random, prompt: Prompt) -> list[bytes]:
    start = _EVENT_START % (random.getrandbits(64), _MODEL.encode())
    words = prose(random, random.randint(30, 80)).split()
    choices = [b'{"index":0,"delta":{"content":" %b"},"finish_reason":null}' % word.encode() for word in words]
    choices.append(b'{"index":0,"delta":{},"finish_reason":"stop"}')
    chunks = [b"%b[%b]%b}\n\n" % (start, choice, _NULL_USAGE) for choice in choices]
    return [*chunks, b'%b[],"usage":%b}\n\n' % (start, orjson.dumps(_usage(prompt, len(words)))), DONE]


def asking_for_usage(request: bytes) -> bytes:
    return request[:-1] + b',"stream_options":{"include_usage":true}}'


def without_usage(stream: bytes) -> bytes:
    return _USAGE_EVENT.sub(b"", stream).replace(_NULL_USAGE, b"")


def refusal(random: Random) -> bytes:
    return orjson.dumps({"error": {"type": "rate_limit_error", "message": prose(random, 40)}})


def bad_event(random: Random) -> bytes:
    return random.choice((*_BAD_EVENTS, random.randbytes(300) + b"\n\n"))


def completion(random: Random, prompt: Prompt, size: int) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": prose(random, size)}, "finish_reason": "stop"}
    return orjson.dumps({"model": _MODEL, "choices": [choice], "usage": _usage(prompt, size // _CHARACTERS_A_TOKEN)})


def compress(coding: str, data: bytes) -> bytes:
    if coding == "br":
        return bytes(brotli.compress(data, quality=1))
    return gzip.compress(data, compresslevel=1, mtime=0) if coding == "gzip" else zstd.compress(data)


@cache
def bomb(coding: str) -> bytes:
    megabyte = b" " * 2**20
    if coding != "br":
        return (gzip.compress(megabyte, mtime=0) if coding == "gzip" else zstd.compress(megabyte)) * BOMB_MEGABYTES
    # Unlike the other two, brotli streams cannot be joined.
    compressor = brotli.Compressor(quality=2)
    return b"".join([*(compressor.process(megabyte) for _ in range(BOMB_MEGABYTES)), compressor.finish()])
