"""A coding agent's requests in three APIs: tools, instructions, and rounds of a tool call and its result."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

Json = dict[str, Any]

TOOLS = 24
MARKER = {"cache_control": {"type": "ephemeral"}}
_WORDS = ["".join(Random(seed).choices("etaoinshrdlucmfwyp", k=2 + seed % 8)) for seed in range(5000)]


@dataclass(frozen=True)
class Round:
    """About 2 kB."""

    call_id: str
    remark: str
    path: str
    result: str


@dataclass(frozen=True)
class Session:
    instructions: str
    # By name, each tool's description.
    tools: dict[str, str]
    task: str
    rounds: list[Round]


def _words(random: Random, count: int) -> str:
    return " ".join(random.choices(_WORDS, k=count))


def new_round(random: Random) -> Round:
    lines = (f'{line:4}\t    {_words(random, 2)} = "{_words(random, 3)}"' for line in range(random.randint(2, 62)))
    path = f"src/{random.choice(_WORDS)}.py"
    return Round(f"call_{random.getrandbits(96):x}", _words(random, random.randint(5, 40)), path, "\n".join(lines))


def new_session(random: Random, rounds: int) -> Session:
    instructions = "\n\n".join(_words(random, 60) for _ in range(30))
    tools = {f"tool_{_WORDS[index]}": _words(random, 120) for index in range(TOOLS)}
    return Session(instructions, tools, _words(random, 50), [new_round(random) for _ in range(rounds)])


def _function(name: str, description: str, schema_field: str) -> Json:
    properties = {field: {"type": "string", "description": f"The {field}."} for field in ("path", "pattern", "mode")}
    return {"name": name, "description": description, schema_field: {"type": "object", "properties": properties}}


def anthropic(session: Session) -> Json:
    """The marker moves to the newest result, and the messages come before the tools, as the SDK sends them."""
    messages: list[Json] = [{"role": "user", "content": [{"type": "text", "text": session.task}]}]
    for each in session.rounds:
        call = {"type": "tool_use", "id": each.call_id, "name": "read", "input": {"path": each.path}}
        result = {"type": "tool_result", "tool_use_id": each.call_id, "content": each.result}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": each.remark}, call]})
        messages.append({"role": "user", "content": [result]})
    messages[-1]["content"][-1] |= MARKER
    return {
        "max_tokens": 4096,
        "messages": messages,
        "model": "claude-sonnet-4-6",
        "system": [{"type": "text", "text": session.instructions, **MARKER}],
        "tools": [_function(*tool, "input_schema") for tool in session.tools.items()],
    }


def chat(session: Session) -> Json:
    messages: list[Json] = [
        {"role": "system", "content": session.instructions},
        {"role": "user", "content": session.task},
    ]
    for each in session.rounds:
        function = {"name": "read", "arguments": f'{{"path":"{each.path}"}}'}
        call = {"id": each.call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": each.remark, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": each.call_id, "content": each.result})
    tools = [{"type": "function", "function": _function(*tool, "parameters")} for tool in session.tools.items()]
    return {"messages": messages, "model": "gpt-4o", "tools": tools}


def responses(session: Session) -> Json:
    items: list[Json] = [{"role": "user", "content": [{"type": "input_text", "text": session.task}]}]
    for each in session.rounds:
        arguments = f'{{"path":"{each.path}"}}'
        items.append({"role": "assistant", "content": [{"type": "output_text", "text": each.remark}]})
        items.append({"type": "function_call", "call_id": each.call_id, "name": "read", "arguments": arguments})
        items.append({"type": "function_call_output", "call_id": each.call_id, "output": each.result})
    tools = [{"type": "function", **_function(*tool, "parameters")} for tool in session.tools.items()]
    return {"model": "gpt-5", "instructions": session.instructions, "input": items, "tools": tools}


# By path.
APIS: dict[str, Callable[[Session], Json]] = {
    "/v1/messages": anthropic,
    "/v1/chat/completions": chat,
    "/v1/responses": responses,
}
