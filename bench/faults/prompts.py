"""Chat prompts as applications send them, so that the cache diagnosis and the routing have work to do.

Each begins with one of a few applications' instructions. One application puts the time on top, and so always misses.
"""

from dataclasses import dataclass
from functools import cache
from random import Random

from bench.faults.text import prose

_APPLICATIONS = 12
_APPLICATION_WITH_A_CLOCK = 0
# Applications take these in turn. The first is past the smallest prefix that the model's provider caches.
_INSTRUCTIONS_CHARACTERS = (5500, 400)
_TURN_CHARACTERS = (50, 800)
# Calls come in rounds, and a conversation has the same seat in each. A round outlasts most calls.
_SEATS = 256
_SEATS_IN_CONVERSATION = 64
_TURNS = 6

Message = dict[str, str]


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    # How many of its first messages a provider would have in its cache.
    cached_messages: int


def prompt(seed: int, number: int, random: Random, question_size: int | None = None) -> Prompt:
    round_number, seat = divmod(number, _SEATS)
    earlier_turns = 0
    if seat < _SEATS_IN_CONVERSATION:
        conversation, earlier_turns = divmod(round_number, _TURNS)
        random = Random(f"{seed}/{conversation}/{seat}")
    application = random.randrange(_APPLICATIONS)
    has_clock = application == _APPLICATION_WITH_A_CLOCK
    clock = f"It is {number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}. " if has_clock else ""
    messages = [{"role": "system", "content": clock + _instructions(application)}]
    for _ in range(earlier_turns):
        messages += [_message("user", random), _message("assistant", random)]
    messages.append(_message("user", random, question_size))
    return Prompt(messages, 0 if has_clock else max(1, 2 * earlier_turns))


@cache
def _instructions(application: int) -> str:
    return prose(Random(application), _INSTRUCTIONS_CHARACTERS[application % len(_INSTRUCTIONS_CHARACTERS)])


def _message(role: str, random: Random, size: int | None = None) -> Message:
    return {"role": role, "content": prose(random, size or random.randint(*_TURN_CHARACTERS))}
