"""The prompt of a request to Amazon Bedrock's Converse API."""

from base64 import b64decode

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, leading, mapping, text
from proxy.dialects.layouts import claude
from proxy.dialects.layouts.hosted_tools import note_hosted_tools
from proxy.dialects.prompt import Kind, Pauses, Prompt, envelope, role_of
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps

MEDIA = ("image", "document", "video", "audio")
TEXT_FORMATS = ("txt", "md", "csv", "html")
# A document is decoded in one step, and this much base64 takes about a millisecond. A longer one is compared whole.
MAX_DECODED_CHARACTERS = 400_000
# The model's own fields. Most, such as `top_k`, leave the cache alone.
MODEL_FIELDS = "additionalModelRequestFields."
REASONING_FIELDS = ("reasoning_config", "reasoningConfig", "reasoning_effort")


def resembles(body: Json) -> bool:
    """Its blocks, unlike everyone else's, have no `type`."""
    blocks = [block for message in leading(body.get("messages")) for block in leading(message.get("content"))]
    return bool(blocks) and not any("type" in block for block in blocks)


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    is_claude, tools = claude.is_claude(parameters.model), mapping(body.get("toolConfig")).get("tools")
    prompt = Prompt(settings={"model": parameters.model}, needs_breakpoints=is_claude, tool_runs_are_one_block=False)
    prompt.take_settings(body, "toolConfig.toolChoice", "outputConfig.effort", "outputConfig.textFormat")
    prompt.take_settings(body, *(MODEL_FIELDS + name for name in REASONING_FIELDS))
    claude.take_settings(prompt, body, under=MODEL_FIELDS)
    yield from note_hosted_tools(prompt, body, tools)
    prompt.hidden_by = "promptVariables" if body.get("promptVariables") else None
    yield from _add_blocks(prompt, "toolConfig.tools", Kind.TOOL, tools)
    yield from _add_blocks(prompt, "system", Kind.SYSTEM, body.get("system"))
    yield from add_history(prompt, body, "messages", _add_message)
    # An inference profile hides its model, but a request that marks its cache shows what the model needs.
    prompt.needs_breakpoints |= any(segment.breakpoint_ttl for segment in prompt.segments)
    if is_claude:
        claude.note_images(prompt)
    return prompt


def _add_message(prompt: Prompt, where: str, message: Json) -> Pauses:
    return _add_blocks(prompt, f"{where}.content", role_of(message), message.get("content"))


def _add_blocks(prompt: Prompt, holder: str, kind: Kind, blocks: object) -> Steps[None]:
    for index, block in prompt.objects(blocks):
        where = f"{holder}[{index}]"
        if "text" in block:
            prompt.add_text(f"{where}.text", kind, block["text"])
        elif "toolResult" in block and kind is not Kind.RESULT:
            yield from _add_blocks(
                prompt, f"{where}.toolResult.content", Kind.RESULT, mapping(block["toolResult"]).get("content")
            )
        elif reasoning := mapping(block.get("reasoningContent")):
            if thought := mapping(reasoning.get("reasoningText")).get("text"):
                prompt.add_text(f"{where}.reasoningContent.reasoningText.text", Kind.REASONING, thought)
            else:
                prompt.add_opaque(where, Kind.REASONING, reasoning)
        elif written := _text_of_document(mapping(block.get("document"))):
            prompt.add_text(f"{where}.document", kind, written)
            yield
        elif any(media in block for media in MEDIA):
            prompt.add_opaque(where, kind, block)
        elif "cachePoint" not in block:
            prompt.add_json(where, kind, envelope(mapping(block.get("toolUse") or block.get("toolSpec")) or block))
        prompt.mark(block)
        yield from prompt.pause()


def _text_of_document(document: Json) -> str:
    """Empty unless it is plain text, whose length then says what it costs."""
    source = mapping(document.get("source"))
    encoded = text(source.get("bytes"))
    if not encoded or document.get("format") not in TEXT_FORMATS or len(encoded) > MAX_DECODED_CHARACTERS:
        return text(source.get("text"))
    try:
        return b64decode(encoded).decode(errors="replace")
    except ValueError:
        return ""
