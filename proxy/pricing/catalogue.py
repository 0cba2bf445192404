"""A model's list price, from the list of the provider that served it."""

import re
from datetime import date, datetime
from functools import lru_cache

from proxy.dialects.charges import STANDARD
from proxy.pricing.lists import ListedModel, PriceLists, Rates, Tariff, Unpriced
from proxy.pricing.names import HOSTS_OWN_NAMES, bare_name, maker_of, model_named, sellers_of

# Callers choose model names, so only the latest are remembered.
MAX_REMEMBERED = 1024
SATURDAY = 5


class Catalogue:
    def __init__(self, lists: PriceLists) -> None:
        self._lists = lists
        # Compiled here, so that no call waits for it.
        self._urls = {provider: re.compile(each.url_pattern) for provider, each in lists.items()}
        self.provider_at = lru_cache(MAX_REMEMBERED)(self._provider_at)
        self.find = lru_cache(MAX_REMEMBERED)(self._find)

    def _provider_at(self, host: str) -> str | None:
        return next((provider for provider, url in self._urls.items() if url.match(f"https://{host}/")), None)

    def _find(self, provider: str | None, requested: str | None, served: str | None, today: date) -> ListedModel | None:
        """`provider` is None behind an unknown host."""
        name = _billed_name(provider, bare_name(requested or ""), bare_name(served or ""))
        for seller, listed_name in [(provider, name)] if provider else sellers_of(name):
            if model := self._model_at(seller, listed_name, today):
                return model
        return None

    def _model_at(self, provider: str, name: str, today: date) -> ListedModel | None:
        if provider == "vertex":
            name = name.removeprefix("google/")  # as its OpenAI-compatible API names Gemini
        price_list, maker = self._lists.get(provider), maker_of(name)
        # On Bedrock the price depends on a region's prefix, so a name that has lost its prefixes has none.
        if price_list is None or (provider == "aws" and maker):
            return None
        if model := model_named(name, price_list, today):
            return model
        if maker and maker in price_list.resells and (model := self._model_at(maker, name, today)):
            # A reseller's tiers are its own.
            return ListedModel(model.pattern, model.standard, tiers={})
        return None


def _billed_name(provider: str | None, requested: str, served: str) -> str:
    """The answer names the model behind an alias or a deployment, unless the request's name says more of the price."""
    # Bedrock's answers leave out the region. A gateway before it may have turned to another model altogether.
    is_bedrock_id = HOSTS_OWN_NAMES["aws"].match(requested.removeprefix("bedrock/"))
    on_bedrock = is_bedrock_id and (provider == "aws" or served in requested)
    # Such as ":free", or ":online", which has a fee.
    has_variant = provider == "openrouter" and ":" in requested
    return requested if on_bedrock or has_variant else served or requested


def listed_rates(model: ListedModel, tier: str, at: datetime, input_tokens: int) -> Rates:
    """`at` is in UTC."""
    standard = _in_force(model.standard, at)
    rates = _for_prompt(standard, input_tokens)
    if tier == STANDARD:
        return rates
    tariffs = [tariff for tariff in model.tiers.get(tier, ()) if _holds(tariff, at)]
    if not tariffs:
        raise Unpriced("the tier is not listed")
    if rates != standard.rates and not tariffs[0].long_prompts:
        raise Unpriced("the tier is not listed for so long a prompt")
    for tariff in reversed(tariffs):
        rates = rates | _for_prompt(tariff, input_tokens)
    return rates


def _in_force(tariffs: tuple[Tariff, ...], at: datetime) -> Tariff:
    for tariff in reversed(tariffs):
        if _holds(tariff, at):
            return tariff
    return tariffs[0]


def _for_prompt(tariff: Tariff, input_tokens: int) -> Rates:
    rates = tariff.rates
    for tokens, dearer in tariff.long_prompts:
        if input_tokens > tokens:
            rates = rates | dearer
    return rates


def _holds(tariff: Tariff, at: datetime) -> bool:
    if tariff.since is not None:
        return at.timestamp() >= tariff.since
    if tariff.hours is None:
        return True
    if tariff.weekdays_only and at.weekday() >= SATURDAY:
        return False
    start, end = tariff.hours
    now = at.hour * 3600 + at.minute * 60 + at.second
    return start <= now < end if start <= end else not end <= now < start
