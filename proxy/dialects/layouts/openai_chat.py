"""The prompt of a request to OpenAI Chat Completions."""

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json, mapping
from proxy.dialects.layouts import claude
from proxy.dialects.layouts.openai_settings import openai_prompt
from proxy.dialects.prompt import Kind, Pauses, Prompt, role_of
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps

PLAIN_FIELDS = frozenset({"role", "content", "name", "tool_call_id"})
REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "tool_plan")


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = yield from openai_prompt(body, parameters)
    prompt.take_settings(body, "response_format", "reasoning_effort", "verbosity")
    yield from prompt.add_tools("functions", body.get("functions"))
    yield from add_history(prompt, body, "messages", add_message)
    prompt.mark(body)
    if claude.is_claude(parameters.model):
        claude.note_images(prompt)
    return prompt


def add_message(prompt: Prompt, where: str, message: Json) -> Pauses:
    # Most messages are plain, and a long conversation has thousands.
    if PLAIN_FIELDS.issuperset(message):
        return prompt.add_content(f"{where}.content", role_of(message), message.get("content"))
    return _add_every_field(prompt, where, role_of(message), message)


def _add_every_field(prompt: Prompt, where: str, kind: Kind, message: Json) -> Steps[None]:
    if kind is Kind.ASSISTANT:
        for field in REASONING_FIELDS:
            if field in message:
                prompt.add_text(f"{where}.{field}", Kind.REASONING, message[field])
    yield from prompt.add_content(f"{where}.content", kind, message.get("content"))
    if "tool_calls" in message:
        yield from _add_tool_calls(prompt, f"{where}.tool_calls", kind, message["tool_calls"])
    if "images" in message:
        yield from prompt.add_images(f"{where}.images", kind, message["images"])
    prompt.mark(message)


def _add_tool_calls(prompt: Prompt, where: str, kind: Kind, calls: object) -> Steps[None]:
    for index, call in prompt.objects(calls):
        function = mapping(call.get("function"))
        prompt.add_call(f"{where}[{index}]", kind, function.get("name"), call.get("id"))
        arguments = function.get("arguments")
        add = prompt.add_text if isinstance(arguments, str) else prompt.add_json
        add(f"{where}[{index}].function.arguments", kind, arguments)
        yield from prompt.pause()
