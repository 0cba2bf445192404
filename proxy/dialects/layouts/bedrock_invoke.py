"""The prompt of a request to Amazon Bedrock's InvokeModel."""

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json
from proxy.dialects.layouts import anthropic, bedrock_converse, openai_chat
from proxy.dialects.prompt import Kind, Prompt
from proxy.dialects.reuse.history import parse_in_full
from proxy.model import Steps


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    if "anthropic_version" in body and "messages" in body:
        family = anthropic.lay_out
    else:
        yield from parse_in_full(body.get("messages"))
        family = bedrock_converse.lay_out if bedrock_converse.resembles(body) else openai_chat.lay_out
    prompt = yield from family(body, parameters)
    prompt.tool_runs_are_one_block = False
    for field in ("prompt", "inputText", "message"):
        prompt.add_text(field, Kind.USER, body.get(field))
    return prompt
