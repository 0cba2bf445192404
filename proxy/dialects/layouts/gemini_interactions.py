"""The prompt of a request to Gemini's Interactions API."""

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, name, text
from proxy.dialects.layouts.gemini import unsigned
from proxy.dialects.layouts.hosted_tools import note_hosted_tools
from proxy.dialects.prompt import Kind, Prompt, role_of
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = Prompt(settings={"model": parameters.model})
    prompt.take_settings(body, "generation_config.tool_choice", "response_format")
    prompt.hidden_by = next((field for field in ("previous_interaction_id", "cached_content") if body.get(field)), None)
    prompt.previous_answer_id = name(body.get("previous_interaction_id"))
    yield from note_hosted_tools(prompt, body, body.get("tools"))
    yield from prompt.add_tools("tools", body.get("tools"))
    prompt.add_text("system_instruction", Kind.SYSTEM, body.get("system_instruction"))
    if not isinstance(body.get("input"), list):
        yield from prompt.add_content("input", Kind.USER, body.get("input"))
    yield from add_history(prompt, body, "input", _add_step)
    return prompt


def _add_step(prompt: Prompt, where: str, step: Json) -> Steps[None]:
    kind = text(step.get("type"))
    if kind == "thought":
        prompt.add_opaque(where, Kind.REASONING, step)
    elif kind.endswith(("_call", "_result")):
        prompt.add_json(where, Kind.ASSISTANT if kind.endswith("_call") else Kind.RESULT, unsigned(step))
    else:
        yield from prompt.add_content(where, Kind.ASSISTANT if kind == "model_output" else role_of(step), step)
