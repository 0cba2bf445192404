"""A stream as Anthropic's Messages API sends it, from byte templates. Its padding is spaces before the last brace."""

from bench.common.apis import ANTHROPIC
from bench.common.streams.padding import paddings

_HEADERS = (
    b"cache-control: no-cache\r\nanthropic-ratelimit-input-tokens-limit: 400000\r\n"
    b"anthropic-ratelimit-input-tokens-remaining: 399000\r\nanthropic-ratelimit-output-tokens-limit: 80000\r\n"
    b"anthropic-ratelimit-output-tokens-remaining: 79000\r\nanthropic-ratelimit-requests-limit: 4000\r\n"
    b"anthropic-ratelimit-requests-remaining: %d\r\nanthropic-ratelimit-tokens-limit: 480000\r\n"
    b"anthropic-ratelimit-tokens-remaining: 478000\r\nx-robots-tag: none\r\nrequest-id: req_%024d\r\n"
)
_OPENING = (
    b'event: message_start\ndata: {"type":"message_start","message":{"model":"%s-20250929","id":"msg_%024d",'
    b'"type":"message","role":"assistant","content":[],"stop_reason":null,"stop_sequence":null,'
    b'"usage":{%s,"output_tokens":1,"service_tier":"standard"}}%s}\n\n'
    b'event: content_block_start\ndata: {"type":"content_block_start","index":0,'
    b'"content_block":{"type":"text","text":""}%s}\n\n'
    b'event: ping\ndata: {"type": "ping"}\n\n'
)
_TOKEN = (
    b'event: content_block_delta\ndata: {"type":"content_block_delta","index":0,'
    b'"delta":{"type":"text_delta","text":"%s"}%s}\n\n'
)
_ENDING = (
    b'event: content_block_stop\ndata: {"type":"content_block_stop","index":0%s}\n\n'
    b'event: message_delta\ndata: {"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},'
    b'"usage":{%s,"output_tokens":%d}%s}\n\n'
    b'event: message_stop\ndata: {"type":"message_stop"%s}\n\n'
)
_INPUT_USAGE = b'"input_tokens":%d,"cache_creation_input_tokens":%d,"cache_read_input_tokens":%d'
# The few tokens that follow the last breakpoint are neither read from the cache nor written to it.
_UNCACHED_TOKENS = 3
_spaces = paddings(" ")


class MessageEvents:
    def __init__(self, serial: int, input_tokens: int, reusable_tokens: int) -> None:
        self.headers = _HEADERS % (3999 - serial % 89, serial)
        self._serial = serial
        written = max(0, input_tokens - reusable_tokens - _UNCACHED_TOKENS)
        self._input_usage = _INPUT_USAGE % (input_tokens - reusable_tokens - written, written, reusable_tokens)

    def opening(self) -> bytes:
        return _OPENING % (ANTHROPIC.model.encode(), self._serial, self._input_usage, next(_spaces), next(_spaces))

    def token(self, text: bytes) -> bytes:
        return _TOKEN % (text, next(_spaces))

    def ending(self, output_tokens: int) -> bytes:
        return _ENDING % (next(_spaces), self._input_usage, output_tokens, next(_spaces), next(_spaces))
