"""Each model's cache rules: the configuration's, then the first guesses in rules.toml."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import field
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.resources import files
from typing import Any, Literal

from proxy.model import immutable

# Callers choose model names, so only this many look-ups are remembered.
MAX_REMEMBERED_MODELS = 1024

# When a provider caches a prefix: always, only where the request marks it, or also at the end of the last message.
Writes = Literal["automatic", "breakpoints", "message_ends"]
_Table = Mapping[str, Any]
# These keys of a rule say where it applies. The others are fields of `Rule`.
_CONDITIONS = ("model", "route", "api", "host")


@immutable
class Rule:
    """The defaults are those of an unknown model."""

    minimum_tokens: int = 0
    block_tokens: int = 1
    lifetime_seconds: float = 300
    # None: as the API in use usually does.
    writes: Writes | None = None
    # Whether earlier reasoning stays in the prompt after the user speaks again.
    keeps_reasoning: bool = False
    # Whether usage without a cached count means that nothing was read.
    omits_zero: bool = False
    # Whether a prefix from which prompts branch is stored only once two of them have shown it.
    stores_on_second_sight: bool = False

    # The fields that some rule sets, and those among them that the configuration sets, which no evidence overrules.
    stated: frozenset[str] = field(default=frozenset(), compare=False)
    configured: frozenset[str] = field(default=frozenset(), compare=False)

    def with_learnt(self, minimum_tokens: int, block_tokens: int, lifetime_seconds: float, writes: Writes) -> "Rule":
        """As `dataclasses.replace` would give it, in a tenth of the time."""
        never_learnt = self.keeps_reasoning, self.omits_zero, self.stores_on_second_sight, self.stated, self.configured
        return Rule(minimum_tokens, block_tokens, lifetime_seconds, writes, *never_learnt)


class Rules:
    def __init__(self, own: Sequence[_Table] = ()) -> None:
        self._own = own
        self._guesses = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))["rules"]
        self.of = lru_cache(MAX_REMEMBERED_MODELS)(self._find)

    def _find(
        self, route: str, model: str | None, served_model: str | None = None, api: str = "", host: str = ""
    ) -> Rule:
        return self._merge_matching(model or "", served_model or "", {"route": route, "api": api, "host": host})

    def _merge_matching(self, model: str, served_model: str, place: dict[str, str]) -> Rule:
        own = [rule for rule in self._own if _applies(rule, model, place) or _applies(rule, served_model, place)]
        # The requested name may be an alias, so it counts only if the answer's own name is unknown.
        served_is_known = any("model" in rule and _applies(rule, served_model, place) for rule in self._guesses)
        name = served_model if served_is_known else model
        configured = _merged(own)
        stated = _merged([rule for rule in self._guesses if _applies(rule, name, place)]) | configured
        return Rule(**stated, stated=frozenset(stated), configured=frozenset(configured))


def _applies(rule: _Table, model: str, place: dict[str, str]) -> bool:
    return (
        any(fnmatchcase(normal_model_name(model), normal_model_name(pattern)) for pattern in rule.get("model", ["*"]))
        and all(rule.get(condition, place[condition]) == place[condition] for condition in ("route", "api"))
        and fnmatchcase(place["host"], rule.get("host", "*"))
    )


def normal_model_name(name: str) -> str:
    """Gateways write one model as both "claude-3.5" and "claude-3-5"."""
    return name.lower().replace(".", "-")


def _merged(rules: list[_Table]) -> dict[str, Any]:
    """Each field comes from the first rule that sets it."""
    return {key: value for rule in reversed(rules) for key, value in rule.items() if key not in _CONDITIONS}
