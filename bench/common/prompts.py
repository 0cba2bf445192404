"""Request bodies in either API's form, with their keys in the order that its Python SDK writes them."""

from collections.abc import Sequence
from typing import Any

import orjson

from bench.common.apis import OPENAI, Api

Json = dict[str, Any]
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def request_body(
    api: Api,
    system: str,
    messages: Sequence[Json],
    tokens: int,
    *,
    tools: Sequence[Json] = (),
    model: str | None = None,
    stream: bool = True,
) -> bytes:
    """The messages come before the tools, so a conversation grows in the middle of its body."""
    model = model or api.model
    body: Json
    if api is OPENAI:
        body = {"messages": [{"role": "system", "content": system}, *messages], "model": model, "max_tokens": tokens}
        if stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
    else:
        body = {"max_tokens": tokens, "messages": messages, "model": model, "stream": stream}
        body["system"] = [{"type": "text", "text": system, **BREAKPOINT}]
    return orjson.dumps(body | {"tools": tools} if tools else body)


def asked(question: str) -> list[Json]:
    return [{"role": "user", "content": question}]


def without_usage_option(body: bytes) -> bytes:
    """The body as a client that does not ask for usage would send it."""
    return body.replace(b',"stream_options":{"include_usage":true}', b"")
