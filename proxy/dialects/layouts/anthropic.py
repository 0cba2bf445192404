"""The prompt of a request to Anthropic Messages."""

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, mapping
from proxy.dialects.layouts import claude
from proxy.dialects.layouts.hosted_tools import note_hosted_tools
from proxy.dialects.prompt import Kind, Pauses, Prompt, role_of
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = Prompt(settings={"model": parameters.model}, needs_breakpoints=True)
    claude.take_settings(prompt, body)
    yield from note_hosted_tools(prompt, body, body.get("tools"))
    if mapping(body.get("thread")).get("previous_message_id"):
        prompt.hidden_by = "thread"
    yield from prompt.add_tools("tools", body.get("tools"))
    yield from prompt.add_content("system", Kind.SYSTEM, body.get("system"))
    yield from add_history(prompt, body, "messages", add_message)
    prompt.mark(body)
    claude.note_images(prompt)
    return prompt


def add_message(prompt: Prompt, where: str, message: Json) -> Pauses:
    return prompt.add_content(f"{where}.content", role_of(message), message.get("content"))
