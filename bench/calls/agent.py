"""A coding agent's conversations: each turn adds a tool call and its result, and sends everything again."""

import orjson

from bench.calls.writer import Writer
from bench.common.apis import OPENAI, Api
from bench.common.prompts import BREAKPOINT, Json, asked, request_body

_SYSTEM_CHARACTERS = 6000
_TOOLS = 12
_TOOL_CHARACTERS = 500
_PARAMETER_CHARACTERS = 60
_TASK_CHARACTERS = 600
_REMARK_CHARACTERS = (40, 300)
_RESULT_CHARACTERS = (200, 3400)
# What the two ranges above come to as JSON, with the messages around them.
BYTES_A_TURN = 2500


class Agent:
    """The system prompt and the tools, which all its conversations share."""

    def __init__(self, api: Api, writer: Writer, output_tokens: int) -> None:
        self.api = api
        self._output_tokens = output_tokens
        self._system = writer.prose(_SYSTEM_CHARACTERS)
        self.tool_names = ["_".join(writer.words(2)) for _ in range(_TOOLS)]
        self._tools = [self._tool(name, writer) for name in self.tool_names]
        self.shared_bytes = len(self.body([]))

    def body(self, messages: list[Json]) -> bytes:
        return request_body(self.api, self._system, messages, self._output_tokens, tools=self._tools)

    def _tool(self, name: str, writer: Writer) -> Json:
        properties = {
            parameter: {"type": kind, "description": writer.prose(_PARAMETER_CHARACTERS)}
            for parameter, kind in (("path", "string"), ("offset", "integer"), ("limit", "integer"))
        }
        schema = {"type": "object", "properties": properties, "required": ["path"]}
        described = {"name": name, "description": writer.prose(_TOOL_CHARACTERS)}
        if self.api is OPENAI:
            return {"type": "function", "function": described | {"parameters": schema}}
        return described | {"input_schema": schema}


class Conversation:
    def __init__(self, agent: Agent, writer: Writer, start_bytes: float) -> None:
        self._agent, self._writer = agent, writer
        self._messages = asked(writer.prose(_TASK_CHARACTERS))
        size = agent.shared_bytes
        while size < start_bytes - BYTES_A_TURN:
            self._messages += (step := self._step())
            size += len(orjson.dumps(step))

    def next_turn(self) -> bytes:
        self._messages += self._step()
        if self._agent.api is OPENAI:
            return self._agent.body(self._messages)
        # The breakpoint moves to the newest block, so the last turn's bytes are not quite a prefix of this one's.
        *earlier, newest = self._messages
        return self._agent.body([*earlier, newest | {"content": [newest["content"][0] | BREAKPOINT]}])

    def _step(self) -> list[Json]:
        writer, random = self._writer, self._writer.random
        remark = writer.prose(random.randint(*_REMARK_CHARACTERS))
        result = writer.code(random.randint(*_RESULT_CHARACTERS))
        name, arguments = random.choice(self._agent.tool_names), {"path": writer.path()}
        if self._agent.api is OPENAI:
            call_id = writer.identifier("call")
            function = {"name": name, "arguments": orjson.dumps(arguments).decode()}
            tool_calls = [{"id": call_id, "type": "function", "function": function}]
            return [
                {"role": "assistant", "content": remark, "tool_calls": tool_calls},
                {"role": "tool", "tool_call_id": call_id, "content": result},
            ]
        call_id = writer.identifier("toolu")
        tool_use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        return [
            {"role": "assistant", "content": [{"type": "text", "text": remark}, tool_use]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": result}]},
        ]
