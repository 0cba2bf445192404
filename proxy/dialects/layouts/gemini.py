"""The prompt of a request to Gemini's generateContent."""

import re
from functools import cache
from typing import Any

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, mapping
from proxy.dialects.layouts.hosted_tools import note_hosted_tools
from proxy.dialects.prompt import Kind, Pauses, Prompt, envelope, role_of
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps

SIGNATURES = ("thoughtSignature", "thought_signature", "signature")


def field(holder: Json, camel: str) -> Any:
    """Google accepts a request's fields in either spelling."""
    return holder.get(spelling(holder, camel))


def spelling(holder: Json, camel: str) -> str:
    return camel if camel in holder else _snake_case(camel)


@cache
def _snake_case(camel: str) -> str:
    return re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", camel)


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = Prompt(settings={"model": parameters.model})
    prompt.take_settings(body, "toolConfig", "tool_config")
    # The schema of the answer is part of what is cached.
    config = spelling(body, "generationConfig")
    for schema in ("responseSchema", "responseJsonSchema"):
        prompt.take_settings(body, f"{config}.{spelling(mapping(body.get(config)), schema)}")
    prompt.hidden_by = "cachedContent" if field(body, "cachedContent") else None
    yield from note_hosted_tools(prompt, body, body.get("tools"))
    # Google does not state the order. Tools first is every other provider's.
    for index, tool in prompt.objects(body.get("tools")):
        key = spelling(tool, "functionDeclarations")
        if key in tool:
            yield from prompt.add_tools(f"tools[{index}].{key}", tool[key])
        else:
            prompt.add_json(f"tools[{index}]", Kind.TOOL, tool)
        yield from prompt.pause()
    key = spelling(body, "systemInstruction")
    yield from _add_parts(prompt, key, Kind.SYSTEM, mapping(body.get(key)))
    yield from _add_parts(prompt, "contents", Kind.USER, mapping(body.get("contents")))
    yield from add_history(prompt, body, "contents", _add_content)
    return prompt


def _add_content(prompt: Prompt, where: str, content: Json) -> Pauses:
    return _add_parts(prompt, where, role_of(content), content)


def _add_parts(prompt: Prompt, holder: str, kind: Kind, content: Json) -> Steps[None]:
    parts = content.get("parts")
    for index, part in prompt.objects([parts] if isinstance(parts, dict) else parts):
        where = f"{holder}.parts[{index}]"
        if isinstance(part.get("text"), str):
            prompt.add_text(f"{where}.text", Kind.REASONING if part.get("thought") else kind, part["text"])
        elif media := field(part, "inlineData") or field(part, "fileData"):
            prompt.add_opaque(where, kind, media)
        elif result := field(part, "functionResponse"):
            prompt.add_json(where, Kind.RESULT, envelope(mapping(result)))
        else:
            prompt.add_json(where, kind, unsigned(mapping(field(part, "functionCall")) or part))
        yield from prompt.pause()


def unsigned(part: Json) -> Json:
    """A signature can be many times the length of its part, and is not text that the model reads."""
    return {key: value for key, value in envelope(part).items() if key not in SIGNATURES}
