"""The Chat requests that the loads send: a stable system text, and a question that varies."""

import orjson

MODEL = "gpt-4o-mini"
API_KEY = "sk-benchmark-loopback-only"
# The usual rule of thumb for English.
BYTES_A_TOKEN = 4
# OpenAI caches a prompt in steps of this many tokens.
_CACHE_BLOCK_TOKENS = 128
_POLICY = "Answer from the handbook, name the section you used, and say so when it does not cover the question.\n"


def system_text(kilobytes: float) -> str:
    size = int(kilobytes * 1000)
    return (_POLICY * (size // len(_POLICY) + 1))[:size]


def question(serial: int) -> str:
    return f"What does the handbook say about case {serial}?"


def chat_body(system: str, question: str, tokens: int, model: str = MODEL, stream: bool = True) -> bytes:
    streaming = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return orjson.dumps({"model": model, **streaming, "max_tokens": tokens, "messages": messages})


def without_usage_option(request_body: bytes) -> bytes:
    """The body as a client that does not ask for usage would send it."""
    return request_body.replace(b',"stream_options":{"include_usage":true}', b"")


def chat_request(port: int, body: bytes) -> bytes:
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {API_KEY}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def cached_tokens(input_tokens: int) -> int:
    """What a warm cache would report."""
    return input_tokens // _CACHE_BLOCK_TOKENS * _CACHE_BLOCK_TOKENS
