"""Gives a finished call its cost."""

from datetime import datetime
from urllib.parse import urlsplit

from proxy.cache.judging.rules import Rules
from proxy.dialects.charges import ANY_REGION, STANDARD
from proxy.model import Call, Cost, ServerTiming
from proxy.observe.billing import Billing
from proxy.pricing import arithmetic
from proxy.pricing.catalogue import Catalogue, listed_rates
from proxy.pricing.lists import PriceLists, Rates, Unpriced
from proxy.pricing.own import OwnPriceTables, own_rates
from proxy.pricing.quantities import quantities_of
from proxy.settings.schema import Settings

# By Anthropic's `inference_geo`. Older models say "not_available", and have one price everywhere.
REGION_PREMIUMS = {None: 1.0, ANY_REGION: 1.0, "not_available": 1.0, "us": 1.1}
NO_SERVER_TIMING = ServerTiming()
NO_COST = Cost()


class Pricer:
    def __init__(self, settings: Settings, lists: PriceLists, rules: Rules) -> None:
        self._catalogue = Catalogue(lists)
        self._own = OwnPriceTables(settings)
        self._rules = rules

    def reload(self, settings: Settings) -> None:
        self._own = OwnPriceTables(settings)

    def cost_of(self, call: Call, billing: Billing | None) -> Cost:
        """`call` has its cache verdict."""
        try:
            return self.price(call, billing)
        except Unpriced:
            return NO_COST

    def price(self, call: Call, billing: Billing | None) -> Cost:
        """Raises Unpriced, with the reason."""
        if billing is None or (billing.charges.billed_usage or call.usage).input_tokens is None:
            raise Unpriced("no final usage")
        own = self._own.find(call.route, call.model, call.served_model)
        if own and own.is_free:
            return Cost(0.0, 0.0 if call.cache.result == "miss" else None)
        if billing.has_uncounted_fees:
            raise Unpriced("a hosted tool's fee is unknown")
        if billing.charges.several_models:
            raise Unpriced("several models did the work")
        host, tier = _host_of(call, billing), _tier_of(billing)
        rates = own_rates(own, tier) if own else self._listed_rates(call, billing, host, tier)
        rule = self._rules.of(call.route, call.model, call.served_model, call.dialect, host)
        quantities = quantities_of(call, billing, rule, rates)
        return Cost(arithmetic.dollars(quantities, rates), arithmetic.dollars_lost(call.cache, quantities, rates))

    def _listed_rates(self, call: Call, billing: Billing, host: str, tier: str) -> Rates:
        at = datetime.fromisoformat(call.started_at)
        model = self._catalogue.find(self._provider_of(call, host), call.model, call.served_model, at.date())
        if model is None:
            raise Unpriced("the model is not listed")
        rates = listed_rates(model, tier, at, call.usage.input_tokens or 0)
        if billing.several_passes and rates != listed_rates(model, tier, at, 0):
            raise Unpriced("whether a pass had a long prompt is unknown")
        if "gemini" in (call.served_model or call.model or ""):
            rates = _with_audio_as_text(rates)
        premium = _premium_of_region(billing)
        return rates if premium == 1 else arithmetic.with_premium(rates, premium)

    def _provider_of(self, call: Call, host: str) -> str | None:
        """None for a gateway, or any other host that no list names."""
        if provider := self._catalogue.provider_at(host):
            return provider
        # Only a server that runs the model itself has timings to report, and it may give the model any name.
        if call.dialect == "ollama" or call.server != NO_SERVER_TIMING:
            raise Unpriced("the model is self-hosted")
        # Nobody else counts billed units.
        return "cohere" if call.dialect == "cohere" else None


def _host_of(call: Call, billing: Billing) -> str:
    """A route's replicas may be at different providers."""
    if replica := call.chosen_replica:
        return urlsplit(replica).hostname or ""
    return billing.order.host


def _tier_of(billing: Billing) -> str:
    """The one that the answer names. A provider may serve a call on another tier than the request's."""
    asked, charges = billing.order.asks_for, billing.charges
    # The two are chosen apart, so a standard tier says nothing of the speed.
    if (asked.tier and charges.tier is None) or (asked.speed and charges.speed is None):
        raise Unpriced("the answer does not name its tier")
    special = {name for name in (charges.tier, charges.speed) if name and name != STANDARD}
    if len(special) > 1:
        raise Unpriced("a special tier and a special speed together")
    return special.pop() if special else STANDARD


def _premium_of_region(billing: Billing) -> float:
    region = billing.charges.region
    if region not in REGION_PREMIUMS or (region is None and billing.order.asks_for.region):
        raise Unpriced("the region is unknown")
    return REGION_PREMIUMS[region]


def _with_audio_as_text(rates: Rates) -> Rates:
    """Google lists a rate for audio in a prompt only where it differs from that for text."""
    if "input_audio" in rates or "input" not in rates:
        return rates
    return rates | {"input_audio": rates["input"], "cache_read_audio": rates.get("cache_read", rates["input"])}
