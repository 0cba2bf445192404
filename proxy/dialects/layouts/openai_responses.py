"""The prompt of a request to OpenAI Responses."""

import re

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, mapping, name, text
from proxy.dialects.layouts.openai_settings import openai_prompt
from proxy.dialects.prompt import Kind, Prompt, encrypted_text, envelope, role_of
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps

# From GPT-6.2, `instructions` follows the input and is never cached.
INSTRUCTIONS_LAST = re.compile(r"gpt-(6\.([2-9]|\d\d)|[7-9])")
# By `reasoning.context`. Its third value, "auto", leaves the choice to the model.
KEEPS_REASONING = {"all_turns": True, "current_turn": False}


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = yield from openai_prompt(body, parameters)
    prompt.take_settings(body, "text.format", "text.verbosity", "reasoning.context")
    prompt.keeps_reasoning = KEEPS_REASONING.get(text(mapping(body.get("reasoning")).get("context")))
    prompt.hidden_by = next((f for f in ("previous_response_id", "conversation", "prompt") if body.get(f)), None)
    prompt.previous_answer_id = name(body.get("previous_response_id"))
    prompt.conversation_id = name(mapping(body.get("conversation")).get("id") or body.get("conversation"))
    instructions_last = INSTRUCTIONS_LAST.search(parameters.model or "")
    if not instructions_last:
        yield from prompt.add_content("instructions", Kind.SYSTEM, body.get("instructions"))
    prompt.add_text("input", Kind.USER, body.get("input"))
    yield from add_history(prompt, body, "input", _add_managed_item if body.get("context_management") else _add_item)
    if instructions_last and body.get("instructions"):
        prompt.uncached_field = "instructions"
        yield from prompt.add_content("instructions", Kind.SYSTEM, body.get("instructions"))
    return prompt


def _add_managed_item(prompt: Prompt, where: str, item: Json) -> Steps[None]:
    # What `/responses/compact` leaves before its summary is still read. The server's own compaction replaces it.
    if item.get("type") == "compaction":
        prompt.drop_history()
    return _add_item(prompt, where, item)


def _add_item(prompt: Prompt, where: str, item: Json) -> Steps[None]:
    kind = text(item.get("type"))
    if "tools" in item:
        prompt.add_json(f"{where}.tools", Kind.RESULT, item["tools"])
    elif "role" in item:
        yield from prompt.add_content(f"{where}.content", role_of(item), item.get("content"))
    elif kind == "reasoning":
        readable = item.get("content") or item.get("summary")
        if readable and not item.get("encrypted_content"):
            yield from prompt.add_content(
                f"{where}.{'content' if item.get('content') else 'summary'}", Kind.REASONING, readable
            )
        else:
            prompt.add_opaque(where, Kind.REASONING, item)
    elif encrypted_text(item):
        prompt.add_encrypted(where, Kind.ASSISTANT, item)
    elif kind == "image_generation_call":
        prompt.add_opaque(where, Kind.ASSISTANT, item)
    elif kind == "item_reference":
        prompt.hidden_by = "item_reference"
    elif kind.endswith("_output"):
        yield from prompt.add_content(f"{where}.output", Kind.RESULT, item.get("output"))
    elif kind == "function_call":
        prompt.add_call(where, Kind.ASSISTANT, item.get("name"), item.get("call_id"))
        prompt.add_text(f"{where}.arguments", Kind.ASSISTANT, item.get("arguments"))
    else:
        prompt.add_json(where, Kind.ASSISTANT, envelope(item))
    prompt.mark(item)
