"""The prompt of a request to Cohere's chat API."""

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, text
from proxy.dialects.layouts.hosted_tools import note_hosted_tools
from proxy.dialects.layouts.openai_chat import add_message
from proxy.dialects.prompt import Kind, Prompt
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps

V1_ROLES = {"SYSTEM": Kind.SYSTEM, "CHATBOT": Kind.ASSISTANT, "TOOL": Kind.RESULT}


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = Prompt(
        settings={"model": parameters.model}, hidden_by="conversation_id" if body.get("conversation_id") else None
    )
    prompt.take_settings(body, "thinking", "safety_mode", "response_format")
    yield from note_hosted_tools(prompt, body, body.get("tools"))
    yield from prompt.add_tools("tools", body.get("tools"))
    prompt.add_text("preamble", Kind.SYSTEM, body.get("preamble"))
    for index, turn in prompt.objects(body.get("chat_history")):
        kind = V1_ROLES.get(text(turn.get("role")).upper(), Kind.USER)
        prompt.add_text(f"chat_history[{index}].message", kind, turn.get("message"))
        yield from prompt.pause()
    prompt.add_text("message", Kind.USER, body.get("message"))
    yield from add_history(prompt, body, "messages", add_message)
    for index, document in prompt.walk(body.get("documents")):
        prompt.add_json(f"documents[{index}]", Kind.RESULT, document)
        yield from prompt.pause()
    return prompt
