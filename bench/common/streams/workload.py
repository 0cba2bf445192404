"""What is asked of a target, and when."""

from dataclasses import dataclass

from bench.common.apis import APIS, OPENAI
from bench.common.chat import question, system_text
from bench.common.prompts import asked, request_body, without_usage_option


@dataclass(frozen=True)
class Workload:
    streams: int = 100
    rate: float = 50
    tokens: int = 250
    prompt_kb: float = 8
    warmup: float = 5
    seconds: float = 20
    api: str = OPENAI.name
    asks_for_usage: bool = True

    @property
    def offered_tokens_per_second(self) -> float:
        return self.streams * self.rate

    def opening(self, slot: int) -> tuple[float, int]:
        """When a slot's first stream starts, and its length in tokens.

        Starts spread over half the warm-up, and first streams are cut short so that replacements come at an even
        pace. Each slot has its own phase within the token interval: tokens that fell due together would let a proxy
        serve many per wake-up and look cheaper than it is.
        """
        ramp_ticks = min(int(self.warmup / 2 * self.rate), self.tokens)
        start_tick = slot * ramp_ticks // self.streams
        end_tick = (slot + 1) * self.tokens // self.streams
        return (start_tick + slot / self.streams) / self.rate, max(1, end_tick - start_tick)

    def request(self, port: int, serial: int, tokens: int, model: str | None = None) -> bytes:
        api, system = APIS[self.api], system_text(self.prompt_kb)
        body = request_body(api, system, asked(question(serial)), tokens, model=model)
        return api.request(port, body if self.asks_for_usage else without_usage_option(body), cached_bytes=len(system))
