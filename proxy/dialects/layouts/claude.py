"""What splits Claude's cache, in whichever format the request reaches it."""

import re
from collections.abc import Iterable

from proxy.dialects.fields import MAX_LISTED, Json, text
from proxy.dialects.prompt import Kind, Prompt, value_at

NAME = re.compile(r"claude|anthropic", re.IGNORECASE)
# Bedrock's own ids, and a gateway's prefix for them.
NAME_ON_BEDROCK = re.compile(r"anthropic\.claude|bedrock")
SETTINGS = ("speed", "tool_choice", "thinking", "output_config.effort", "output_config.format")
MODEL_OUTPUT = (Kind.ASSISTANT, Kind.REASONING)


def is_claude(model: str | None) -> bool:
    return bool(NAME.search(model or ""))


def take_settings(prompt: Prompt, body: Json, under: str = "") -> None:
    """`under` is the dotted path to Anthropic's own fields, where another format carries them."""
    prompt.take_settings(body, *(under + name for name in SETTINGS))
    betas = value_at(body, f"{under}anthropic_beta")
    listed = map(text, betas[:MAX_LISTED]) if isinstance(betas, list) else [text(betas)]
    if names := beta_set(listed):
        prompt.possible_settings[f"{under}anthropic_beta"] = names
    if NAME_ON_BEDROCK.search(text(prompt.settings.get("model"))):
        prompt.tool_runs_are_one_block = False


def beta_set(lists: Iterable[str]) -> str:
    """Comma-separated names in one spelling, since their order, spacing and repeats mean nothing."""
    names = {name.strip() for listed in lists for name in listed.split(",", MAX_LISTED)}
    return ",".join(sorted(names - {""}))


def note_images(prompt: Prompt) -> None:
    """A conversation's first image, wherever it stands, loses all its cached messages."""
    prompt.settings["images"] = any(segment.kind not in MODEL_OUTPUT for segment in prompt.segments if segment.opaque)
