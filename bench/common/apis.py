"""The two APIs that the loads speak, with the headers that their Python SDKs send."""

from dataclasses import dataclass

from bench.common.chat import API_KEY, MODEL

# Tells the upstream how much of the body a real cache would hold, so that it need not read the prompt.
CACHED_BYTES_HEADER = b"x-cached-bytes"
_SDK_HEADERS = (
    "Accept-Encoding: gzip, deflate\r\nConnection: keep-alive\r\nAccept: application/json\r\n"
    "Content-Type: application/json\r\nX-Stainless-Lang: python\r\nX-Stainless-Package-Version: 2.8.1\r\n"
    "X-Stainless-OS: Linux\r\nX-Stainless-Arch: x64\r\nX-Stainless-Runtime: CPython\r\n"
    "X-Stainless-Runtime-Version: 3.12.7\r\nX-Stainless-Async: async:asyncio\r\n"
    "x-stainless-retry-count: 0\r\nx-stainless-read-timeout: 600\r\n"
)


@dataclass(frozen=True)
class Api:
    name: str
    path: str
    # One with a list price, so that each call is priced.
    model: str
    own_headers: str

    def request(self, port: int, body: bytes, cached_bytes: int | None = None) -> bytes:
        hint = "" if cached_bytes is None else f"{CACHED_BYTES_HEADER.decode()}: {cached_bytes}\r\n"
        head = (
            f"POST {self.path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n{_SDK_HEADERS}{self.own_headers}"
            f"{hint}Content-Length: {len(body)}\r\n\r\n"
        )
        return head.encode() + body


OPENAI = Api(
    "openai",
    "/v1/chat/completions",
    MODEL,
    f"User-Agent: AsyncOpenAI/Python 2.8.1\r\nAuthorization: Bearer {API_KEY}\r\n",
)
ANTHROPIC = Api(
    "anthropic",
    "/v1/messages",
    "claude-sonnet-4-5",
    f"User-Agent: AsyncAnthropic/Python 0.75.0\r\nanthropic-version: 2023-06-01\r\nX-Api-Key: {API_KEY}\r\n",
)
APIS = {api.name: api for api in (OPENAI, ANTHROPIC)}
