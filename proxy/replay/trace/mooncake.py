"""A line of a trace in Mooncake's format, with the fields that we add.

Each of `hash_ids` stands for a block of the prompt, and the last block may be short. Prompts share as many blocks as
they have equal leading ids. That loses sharing which ends inside a block, so such a line also has `shared_tokens`, the
exact length, and `last_shared_block`, the id that the earlier prompt has for the block in which it ends.
"""

from typing import Annotated

from msgspec import UNSET, Meta, Struct

from proxy.replay.trace.limits import MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS, MAX_START_SECONDS, is_start

BLOCK_TOKENS = 512
MILLISECONDS = 1000


class Line(Struct, omit_defaults=True, gc=False):
    timestamp: Annotated[float, Meta(ge=0, le=MAX_START_SECONDS * MILLISECONDS)]
    input_length: Annotated[int, Meta(ge=0, le=MAX_INPUT_TOKENS)]
    output_length: Annotated[int, Meta(ge=0, le=MAX_OUTPUT_TOKENS)]
    hash_ids: list[int] | None = None
    # Only where it is not Mooncake's own.
    block_size: Annotated[int, Meta(ge=1, le=MAX_INPUT_TOKENS)] | None = None
    shared_tokens: Annotated[int, Meta(ge=1, le=MAX_INPUT_TOKENS)] | None = None
    last_shared_block: int | None = None
    # Marks Alibaba's Bailian traces, which look the same but count time in seconds.
    parent_chat_id: object = UNSET

    def __post_init__(self) -> None:
        if not is_start(self.start_seconds):
            raise ValueError("with a parent_chat_id its timestamp is in seconds, and too large for that")

    @property
    def start_seconds(self) -> float:
        return self.timestamp / MILLISECONDS if self.parent_chat_id is UNSET else self.timestamp
