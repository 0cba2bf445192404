"""Which earlier writes a prompt's breakpoints can find. A provider looks only so far back from each."""

from enum import Enum, auto

from proxy.cache.comparing.new_prompt import NewPrompt
from proxy.cache.comparing.stretches import preamble_end
from proxy.cache.fingerprints.fingerprint import NOT_JSON, Fingerprint
from proxy.cache.kinds import QUESTIONS
from proxy.dialects.prompt import Kind, Prompt
from proxy.model import Steps

# Anthropic and OpenAI both look back this many positions, although they count different things.
LOOK_BACK_POSITIONS = 20
# One position may hold any number of segments, so the walk pauses after this many.
SEGMENTS_PER_STEP = 500


class LookBack(Enum):
    """What counts as one position."""

    # Every block, as on Bedrock.
    BLOCKS = auto()
    # The same, but a run of tool calls, or of their results, is one, as on the Claude API.
    BLOCKS_AND_TOOL_RUNS = auto()
    # The end of a user's or a tool's message, as in the implicit mode of GPT-5.6 and later.
    MESSAGE_ENDS = auto()

    @classmethod
    def of(cls, prompt: Prompt) -> "LookBack":
        return cls.BLOCKS_AND_TOOL_RUNS if prompt.tool_runs_are_one_block else cls.BLOCKS


def ends_within_reach(prompt: NewPrompt, look_back: LookBack) -> Steps[list[int]]:
    """The ends of the segments that the prompt's breakpoints look back to, longest first."""
    new, ends = prompt.fingerprint, set()
    for marked in new.last_marked_segments():
        positions = 0
        for segment in reversed(range(marked + 1)):
            ends.add(new.end_of(segment))
            positions += _is_position(prompt, segment, look_back)
            if positions == LOOK_BACK_POSITIONS:
                break
            if len(ends) % SEGMENTS_PER_STEP == 0:
                yield
    if look_back is LookBack.MESSAGE_ENDS:
        # The end of the developer's text is looked up however far back it is.
        ends.add(preamble_end(new))
    return sorted(ends - {0}, reverse=True)


def _is_position(prompt: NewPrompt, segment: int, look_back: LookBack) -> bool:
    if look_back is LookBack.MESSAGE_ENDS:
        kinds = prompt.fingerprint.kinds
        goes_on = segment + 1 < len(kinds) and prompt.message_of(segment + 1) == prompt.message_of(segment)
        return kinds[segment] in QUESTIONS and not goes_on
    return look_back is LookBack.BLOCKS or not _continues_tool_run(prompt.fingerprint, segment)


def _continues_tool_run(prompt: Fingerprint, segment: int) -> bool:
    kind = prompt.kinds[segment]
    if segment == 0 or kind != prompt.kinds[segment - 1]:
        return False
    both_json = prompt.json_hashes[segment] != NOT_JSON and prompt.json_hashes[segment - 1] != NOT_JSON
    return kind == Kind.RESULT or (kind == Kind.ASSISTANT and both_json)
