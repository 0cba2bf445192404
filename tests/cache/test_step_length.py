"""Streams wait while a step runs, so a step must not grow with the prompt. Lines run stand in for time."""

import sys

import pytest

from bench.common.replaying import new_diagnoser
from proxy.cache.digesting import Arrival
from proxy.dialects.prompt import Kind, Prompt
from proxy.model import Call, Usage, run_steps
from tests.support.caching import prose

RULES = (Kind.SYSTEM, prose("rules"))
TURNS = [((Kind.USER, Kind.ASSISTANT)[index % 2], prose(index, 12)) for index in range(3003)]
DOCUMENTS = [(Kind.USER, prose(f"document {index}", 200)) for index in range(4)]
# By the cause to expect: what comes before the turns in the first call and in the second.
OPENINGS = {
    "never_cached": ([RULES], [RULES]),
    "history_trimmed": ([RULES, DOCUMENTS[0], (Kind.ASSISTANT, prose("answer"))], [RULES]),
    "history_edited": ([RULES, DOCUMENTS[0]], [RULES, DOCUMENTS[1]]),
    "blocks_reordered": ([RULES, *DOCUMENTS], [RULES, *reversed(DOCUMENTS)]),
    "volatile_value": tuple([(Kind.SYSTEM, f"It is 10:0{minute}. {RULES[1]}")] for minute in range(2)),
}


def arrive(diagnoser, call_id, segments):
    prompt = Prompt()
    for kind, text in segments:
        prompt.add_text("where", kind, text)
    return diagnoser.arrive(Arrival(call_id, "route", "model", "key", prompt, 1))


def finish(diagnoser, call_id):
    return diagnoser.finish(Call(id=call_id, started_at="", route="route", model="model", usage=Usage(50_000, 0))).cache


def lines_in_longest_step(steps):
    lines, tracer = [0], sys.gettrace()

    def count(frame, event, argument):
        lines[-1] += 1
        return count

    sys.settrace(count)
    try:
        for _ in steps:
            lines.append(0)
    finally:
        sys.settrace(tracer)
    return max(lines)


@pytest.mark.parametrize("cause", OPENINGS)
def test_a_conversation_three_times_as_long_takes_no_longer_steps(cause):
    longest, (first, second) = [], OPENINGS[cause]
    for turns in (1001, 3001):
        diagnoser = new_diagnoser()
        run_steps(arrive(diagnoser, "first", first + TURNS[:turns]))
        finish(diagnoser, "first")
        longest.append(lines_in_longest_step(arrive(diagnoser, "second", second + TURNS[: turns + 2])))
        assert finish(diagnoser, "second").cause == cause
    assert longest[1] < 1.5 * longest[0]


def flattened(turns):
    return [RULES, (Kind.USER, "".join(f"{kind.name}: {text}\n" for kind, text in turns))]


def file_of(turns):
    return Kind.USER, "\n\n".join(text for _, text in turns)


NEW_TURNS = [(kind, prose(f"new {kind}", 30)) for kind in (Kind.USER, Kind.ASSISTANT, Kind.USER)]
CONTEXTS = [(Kind.SYSTEM, prose(f"context {index}", 400)) for index in range(2)]
# From some turns, the first call and the second.
MOVES = {
    "behind the history": lambda turns: (
        [RULES, file_of(turns), NEW_TURNS[0]],
        [RULES, *NEW_TURNS[:2], file_of(turns), NEW_TURNS[2]],
    ),
    "under another role": lambda turns: (
        [RULES, NEW_TURNS[0], file_of(turns)],
        [RULES, *NEW_TURNS, (Kind.SYSTEM, file_of(turns)[1])],
    ),
    "in one message": lambda turns: ([RULES, *turns], flattened(turns)),
    "behind context": lambda turns: ([CONTEXTS[0], RULES, *turns], [CONTEXTS[1], RULES, *turns, *NEW_TURNS[1:]]),
}


@pytest.mark.parametrize("move", MOVES)
def test_three_times_as_much_moved_text_takes_no_longer_steps(move):
    longest = []
    for turns in (2001, 6001):
        diagnoser = new_diagnoser()
        first, second = MOVES[move]([((Kind.USER, Kind.ASSISTANT)[n % 2], prose(n, 30)) for n in range(turns)])
        run_steps(arrive(diagnoser, "first", first))
        finish(diagnoser, "first")
        longest.append(lines_in_longest_step(arrive(diagnoser, "second", second)))
        assert finish(diagnoser, "second").cause == "text_moved"
    assert longest[1] < 1.5 * longest[0]
