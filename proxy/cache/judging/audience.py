"""Whom advice is for: the provider or server behind a call, and what the request already does."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum, auto
from ipaddress import ip_address

from msgspec import Struct

from proxy.dialects.prompt import Prompt

CACHE_KEY = "prompt_cache_key"
OPENAI_APIS = ("openai-chat", "openai-responses")
_OPENAI_MODEL = re.compile(r"gpt-(?!oss)|(^|[/ ])o\d([- ]|$)")
_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
_PRIVATE_SUFFIXES = (".local", ".localhost", ".internal", ".svc", ".lan")


class Provider(Enum):
    CLAUDE = auto()
    # Bedrock's other models.
    BEDROCK = auto()
    OPENAI = auto()
    GEMINI = auto()
    XAI = auto()
    MISTRAL = auto()
    OPENROUTER = auto()
    OLLAMA = auto()
    SELF_HOSTED = auto()
    OTHER = auto()


class Audience(Struct, frozen=True):
    api: str = ""
    host: str = ""
    model: str = ""
    has_cache_key: bool = False
    # The longest lifetime that the request asks for.
    asked_seconds: float = 0
    # The requested name may be an alias, as on Azure.
    served_model: str = ""

    @classmethod
    def of(cls, prompt: Prompt, breakpoint_ttls: Iterable[int] | None = None) -> Audience:
        """A caller that knows the lifetimes of the breakpoints saves a pass over the segments."""
        if breakpoint_ttls is None:
            breakpoint_ttls = [segment.breakpoint_ttl for segment in prompt.segments]
        model = prompt.settings.get("model")
        asked = max((prompt.lifetime_seconds or 0, *breakpoint_ttls))
        has_cache_key = CACHE_KEY in prompt.settings or CACHE_KEY in prompt.possible_settings
        return cls(prompt.api, prompt.host, model if isinstance(model, str) else "", has_cache_key, asked)

    @property
    def provider(self) -> Provider:
        """The model's name comes first, since a gateway's host says nothing of what is behind it."""
        model, host = f"{self.served_model} {self.model}".lower(), self.host.lower()
        if self.api == "ollama":
            return Provider.OLLAMA
        if "claude" in model or host == "api.anthropic.com":
            return Provider.CLAUDE
        if self.api == "bedrock":
            return Provider.BEDROCK
        if _OPENAI_MODEL.search(model) or host.endswith(_OPENAI_HOSTS):
            return Provider.OPENAI
        if "gemini" in model or self.api == "gemini":
            return Provider.GEMINI
        if "grok" in model:
            return Provider.XAI
        if host == "api.mistral.ai":
            return Provider.MISTRAL
        if host == "openrouter.ai":
            return Provider.OPENROUTER
        return Provider.SELF_HOSTED if _is_private(host) else Provider.OTHER

    @property
    def marker(self) -> str:
        """What a cache breakpoint is called here."""
        if self.api == "bedrock":
            return "a cachePoint (cache_control in an InvokeModel body)"
        if self.api in OPENAI_APIS and self.provider not in (Provider.CLAUDE, Provider.GEMINI, Provider.OPENROUTER):
            return "prompt_cache_breakpoint"
        return "cache_control"

    @property
    def takes_cache_key(self) -> bool:
        return self.api in OPENAI_APIS and self.provider in (Provider.OPENAI, Provider.MISTRAL)


def _is_private(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_private
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_PRIVATE_SUFFIXES))
