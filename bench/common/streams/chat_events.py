"""A stream as OpenAI Chat sends it, from byte templates so that the upstream serialises nothing per token."""

import time

from bench.common.chat import MODEL, cached_tokens
from bench.common.streams.padding import paddings

_HEADERS = (
    b"access-control-expose-headers: X-Request-ID\r\nopenai-organization: example\r\nopenai-processing-ms: %d\r\n"
    b"openai-version: 2020-10-01\r\nx-ratelimit-limit-requests: 30000\r\nx-ratelimit-limit-tokens: 150000000\r\n"
    b"x-ratelimit-remaining-requests: %d\r\nx-ratelimit-remaining-tokens: 149997000\r\n"
    b"x-ratelimit-reset-requests: 2ms\r\nx-ratelimit-reset-tokens: 0s\r\nx-request-id: req_%032x\r\n"
)
_ENVELOPE = (
    b'data: {"id":"chatcmpl-%029d","object":"chat.completion.chunk","created":%d,"model":"%s-2024-07-18",'
    b'"service_tier":"default","system_fingerprint":"fp_0123456789",'
)
_USAGE = (
    b'"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,'
    b'"prompt_tokens_details":{"cached_tokens":%d,"audio_tokens":0},"completion_tokens_details":'
    b'{"reasoning_tokens":0,"audio_tokens":0,"accepted_prediction_tokens":0,"rejected_prediction_tokens":0}},'
    b'"obfuscation":"%s"}\n\n'
)
_obfuscations = paddings()


class ChatEvents:
    def __init__(self, serial: int, input_tokens: int, reusable_tokens: int, with_usage: bool = True) -> None:
        self.headers = _HEADERS % (150 + serial % 97, 29_999 - serial % 89, serial)
        self._input_tokens, self._cached_tokens = input_tokens, cached_tokens(reusable_tokens)
        self._with_usage = with_usage
        self._envelope = _ENVELOPE % (serial, time.time(), MODEL.encode())
        self._token = self._choice(b'{"content":"%s"}', b"null")

    def opening(self) -> bytes:
        return self._choice(b'{"role":"assistant","content":"","refusal":null}', b"null") % next(_obfuscations)

    def token(self, text: bytes) -> bytes:
        return self._token % (text, next(_obfuscations))

    def ending(self, output_tokens: int) -> bytes:
        events = self._choice(b"{}", b'"stop"') % next(_obfuscations)
        if self._with_usage:
            counts = self._input_tokens, output_tokens, self._input_tokens + output_tokens, self._cached_tokens
            events += self._envelope + _USAGE % (*counts, next(_obfuscations))
        return events + b"data: [DONE]\n\n"

    def _choice(self, delta: bytes, finish_reason: bytes) -> bytes:
        """A template whose last blank is the obfuscation."""
        choices = b'"choices":[{"index":0,"delta":%s,"logprobs":null,"finish_reason":%s}],' % (delta, finish_reason)
        return self._envelope + choices + (b'"usage":null,' if self._with_usage else b"") + b'"obfuscation":"%s"}\n\n'
