"""Streamed requests in either API's form, with their keys in the order that its Python SDK writes them."""

from collections.abc import Sequence
from typing import Any

import orjson

from bench.common.apis import OPENAI, Api

Json = dict[str, Any]
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def streamed_body(
    api: Api, system: str, messages: Sequence[Json], tokens: int, tools: Sequence[Json] = (), model: str | None = None
) -> bytes:
    """The messages come before the tools, so a conversation grows in the middle of its body."""
    body: Json
    if api is OPENAI:
        body = {
            "messages": [{"role": "system", "content": system}, *messages],
            "model": model or api.model,
            "max_tokens": tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    else:
        body = {
            "max_tokens": tokens,
            "messages": messages,
            "model": model or api.model,
            "stream": True,
            "system": [{"type": "text", "text": system, **BREAKPOINT}],
        }
    return orjson.dumps(body | {"tools": tools} if tools else body)


def question_body(api: Api, system: str, question: str, tokens: int, model: str | None = None) -> bytes:
    return streamed_body(api, system, [{"role": "user", "content": question}], tokens, model=model)
