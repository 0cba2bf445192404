"""The CPU that the cache analysis takes for one request: parsing it, fingerprinting it and comparing it."""

import argparse
import base64
from collections.abc import Callable
from functools import partial
from itertools import count
from random import Random
from statistics import median
from time import process_time

import orjson

from bench.cache_cost import agents
from bench.common.machine import describe_machine
from bench.common.replaying import new_diagnoser
from bench.common.table import markdown_table
from proxy.cache.diagnoser import Diagnoser
from proxy.cache.digesting import Arrival
from proxy.dialects.reuse.history import MAX_LAYOUT_BYTES, histories_of
from proxy.dialects.reuse.memo import Memo
from proxy.model import Call, Usage, run_steps
from proxy.observe.request import read_request

_random = Random(0)
_WORDS = ["".join(_random.choices("etaoinshrdlucmfwyp", k=_random.randint(2, 9))) for _ in range(5000)]
_ids = count()
_layouts = Memo(MAX_LAYOUT_BYTES)
ROUNDS = 3

CHAT = "/v1/chat/completions"
# An agent's tools and instructions, and one round of a tool call and its result.
AGENT_OPENING_BYTES, AGENT_ROUND_BYTES = 36_000, 2000

# From a call's number to its path and its body.
Requests = Callable[[int], tuple[str, agents.Json]]
Messages = Callable[[int], list[dict]]


def prose(size: int, paragraph_words: int = 70) -> str:
    words = _random.choices(_WORDS, k=size // 6)
    paragraphs = (" ".join(words[at : at + paragraph_words]) for at in range(0, len(words), paragraph_words))
    return ".\n\n".join(paragraphs)[:size]


def _system(text: str, call: int) -> list[dict]:
    return [{"role": "system", "content": text}, {"role": "user", "content": f"Question {call}?"}]


def stable(size: int) -> Messages:
    text = prose(size)
    return lambda call: _system(text, call)


def timestamped(size: int) -> Messages:
    text = prose(size, paragraph_words=size)
    return lambda call: _system(f"Now: 2026-01-01T10:{call // 60:02}:{call % 60:02}Z. {text}", call)


def numbered(size: int) -> Messages:
    text = "".join(f"Rule {n}: {prose(70)}, as of 2025-01-01.\n\n" for n in range(size // 100))
    return lambda call: _system(f"Request {call}. {text}", call)


def novel(size: int) -> Messages:
    return lambda call: _system(prose(size), call)


def conversation(size: int) -> Messages:
    turns = [{"role": ("user", "assistant")[turn % 2], "content": prose(1000)} for turn in range(size // 1000 + 60)]
    return lambda call: turns[: size // 1000 - 19 + 2 * call] if size > 50_000 else turns[: size // 1000]


def image(size: int) -> Messages:
    def messages(call: int) -> list[dict]:
        url = "data:image/png;base64," + base64.b64encode(_random.randbytes(size * 3 // 4)).decode()
        return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]

    return messages


def chat(messages: list[dict]) -> tuple[str, agents.Json]:
    return CHAT, {"model": "gpt-4o", "messages": messages}


def in_chat(shape: Callable[[int], Messages], size: int) -> Requests:
    messages = shape(size)
    return lambda call: chat(messages(call))


def agent(path: str, size: int) -> Requests:
    session = agents.new_session(_random, (size - AGENT_OPENING_BYTES) // AGENT_ROUND_BYTES)

    def next_turn(call: int) -> tuple[str, agents.Json]:
        session.rounds.append(agents.new_round(_random))
        return path, agents.APIS[path](session)

    return next_turn


SHAPES = {
    "Stable text": partial(in_chat, stable),
    "One line with a timestamp on top": partial(in_chat, timestamped),
    "Short numbered paragraphs with a counter on top": partial(in_chat, numbered),
    "All new text": partial(in_chat, novel),
    "A conversation of 1 kB turns": partial(in_chat, conversation),
    "An inline image": partial(in_chat, image),
    "An agent's turn, in Chat": partial(agent, CHAT),
    "An agent's turn, in Messages": partial(agent, "/v1/messages"),
    "An agent's turn, in Responses": partial(agent, "/v1/responses"),
}


def cpu_seconds(diagnoser: Diagnoser, path: str, fields: agents.Json) -> float:
    body, call_id = orjson.dumps(fields), next(_ids)
    usage = Usage(len(body) // 4, 0)
    call = Call(id=str(call_id), started_at="", route="route", dialect="openai-chat", model="gpt-4o", usage=usage)
    began = process_time()
    request = run_steps(read_request("POST", path, {}, [body], histories_of(_layouts, call.route, "key")))
    prompt = run_steps(request.dialect.lay_out(request.body, request.parameters))
    run_steps(diagnoser.arrive(Arrival(call.id, call.route, call.model, "key", prompt, call_id / 100)))
    diagnoser.finish(call)
    return process_time() - began


def remembering(prompts: int) -> Diagnoser:
    """They share the scope and an opening, so that every one is a candidate."""
    diagnoser, opening = new_diagnoser(megabytes=1024), prose(1000)
    for call in range(prompts):
        cpu_seconds(diagnoser, *chat(_system(opening + prose(3000), call)))
    assert len(diagnoser.memory) == prompts
    return diagnoser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> int:
    few, many, large = remembering(100), remembering(10_000), remembering(100)
    columns = [
        (100_000, few, 21),
        (100_000, many, 21),
        (400_000, large, 9),
        (1_000_000, large, 5),
        (4_000_000, large, 5),
    ]
    rows = []
    for name, shape in SHAPES.items():
        row = [name]
        for size, diagnoser, calls in columns:
            rounds = (shape(size) for _ in range(ROUNDS))
            quietest = min(median(cpu_seconds(diagnoser, *made(call)) for call in range(calls)) for made in rounds)
            row.append(f"{1000 * quietest:.1f}")
        rows.append(row)
    print(f"Median CPU a request, in ms, in the quietest of {ROUNDS} rounds. {describe_machine().partition(';')[0]}\n")
    print(markdown_table(["Prompt", "100 kB", "100 kB, 10,000 remembered", "400 kB", "1 MB", "4 MB"], rows))
    return 0
