"""What one replica tells the others as a call goes on: Arrived, then Answered, then Finished or Forgotten.

A call that fails early is never Answered. None of this is a prompt's text.
"""

from dataclasses import field

from proxy.cache.comparing.seen_prompt import SeenPrompt, Visit
from proxy.cache.lineage.turns import Turn
from proxy.model import immutable


@immutable
class Arrived:
    call_id: str
    seen: SeenPrompt


@immutable
class Answered:
    call_id: str


@immutable
class Finished:
    call_id: str
    route: str
    model: str | None
    input_tokens: int
    cached_tokens: int | None
    served_model: str | None = None
    # False where the provider counted more or less than the prompt, as with hosted tools or compaction.
    count_is_of_prompt: bool = True
    # So that any replica can continue the call's run.
    turn: Turn | None = field(default=None, compare=False)
    # The model server that answered, and those that had been sent some of the prompt before.
    upstream: str | None = None
    earlier_visits: tuple[Visit, ...] = ()


@immutable
class Forgotten:
    """The call ended with no token counts."""

    call_id: str
    turn: Turn | None = field(default=None, compare=False)


CallUpdate = Arrived | Answered | Finished | Forgotten
