"""What an answer says of its bill, besides the counts that go into the record."""

from dataclasses import dataclass
from typing import NamedTuple

from proxy.dialects.fields import Json, mapping, name
from proxy.model import Usage

STANDARD = "standard"
ANY_REGION = "global"
# A tier, a speed or a region is one word.
MAX_WORD_CHARACTERS = 32
# Providers' words for the tiers that price lists know. Vertex puts "on_demand_" before each but the standard one.
TIER_SYNONYMS = {
    **dict.fromkeys(("default", "on_demand", "standard_only"), STANDARD),
    "on_demand_flex": "flex",
    "on_demand_priority": "priority",
}
# These leave the choice to the provider, and so name no tier.
NO_TIER = ("auto", "unspecified", "service_tier_unspecified", "traffic_type_unspecified")

SERVICE_FIELDS = ("service_tier", "serviceTier", "speed", "performanceConfig", "inference_geo")


class SpecialService(NamedTuple):
    """Which of the options that have a price of their own a request asks for."""

    tier: bool = False
    speed: bool = False
    region: bool = False


NO_SPECIAL_SERVICE = SpecialService()


@dataclass(slots=True)
class Charges:
    """None is what the answer did not say."""

    tier: str | None = None
    # Anthropic's fast mode and Bedrock's optimised latency are chosen apart from the tier.
    speed: str | None = None
    region: str | None = None
    # The part of the cache writes that lasts an hour.
    hour_write_tokens: int | None = None
    # The parts of the counts that are not text. The input's audio includes the cached audio.
    input_audio_tokens: int | None = None
    cached_audio_tokens: int | None = None
    output_audio_tokens: int | None = None
    output_image_tokens: int | None = None
    web_searches: int | None = None
    # Another model did part of the work, as an adviser or after a refusal.
    several_models: bool = False
    # Set where the provider bills for other counts than those of the tokens that it processed.
    billed_usage: Usage | None = None

    def note_tier(self, value: object) -> None:
        """A special tier stands once it is named: a model behind Bedrock calls any tier of Bedrock's standard."""
        if self.tier in (None, STANDARD):
            self.tier = tier_named(value) or self.tier

    def note_speed(self, value: object) -> None:
        if self.speed in (None, STANDARD):
            self.speed = word(value) or self.speed


def word(value: object) -> str | None:
    return (name(value, MAX_WORD_CHARACTERS) or "").lower() or None


def tier_named(value: object) -> str | None:
    tier = word(value)
    return None if tier is None or tier in NO_TIER else TIER_SYNONYMS.get(tier, tier)


def special_service_in(body: Json) -> SpecialService:
    """Of a request in any API."""
    if body.keys().isdisjoint(SERVICE_FIELDS):
        return NO_SPECIAL_SERVICE
    tier = body.get("service_tier") or body.get("serviceTier")
    speed = body.get("speed") or mapping(body.get("performanceConfig")).get("latency")
    return SpecialService(
        tier=tier_named(mapping(tier).get("type") or tier) not in (None, STANDARD),
        speed=word(speed) not in (None, STANDARD),
        region=word(body.get("inference_geo")) not in (None, ANY_REGION),
    )
