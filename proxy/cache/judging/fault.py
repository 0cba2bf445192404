"""What went wrong with one call's cache, in the terms that advice is made of. It holds no text of the prompt."""

from __future__ import annotations

from enum import Enum, auto

from proxy.cache.comparing.difference import Difference
from proxy.cache.comparing.moves import Move
from proxy.dialects.prompt import Kind
from proxy.model import Cause, immutable


class Form(Enum):
    """A form of a cause that needs a fix of its own."""

    # Of `breakpoint_misplaced`.
    STABLE_TEXT_UNMARKED = auto()
    SHARED_MESSAGES_UNMARKED = auto()
    NEWEST_TURN_UNMARKED = auto()
    PAST_LOOK_BACK = auto()
    ONLY_LAST_MESSAGE_WRITTEN = auto()
    UNCACHED_FIELD = auto()
    FROZEN_AT_FIRST_MARKER = auto()
    # Of `never_cached`.
    MARKERS_IGNORED = auto()
    WRITTEN_NOT_READ = auto()
    # Of `history_edited` and `reasoning_dropped`.
    BY_PROVIDER = auto()
    # Of `reasoning_dropped`: the request tells the provider to drop it.
    AS_REQUESTED = auto()
    # Of `settings_changed`.
    ROUTES_THE_CACHE = auto()
    # Of `upstream_miss`: the replica is known, and had been sent the prefix.
    EVICTED = auto()
    # Of `upstream_miss`: most prefixes that waited this long were lost, but not all, so time may be the cause too.
    SELDOM_KEPT_SO_LONG = auto()
    # Of `scattered`, by why the call went to its replica.
    ROUTED_BLINDLY = auto()
    BY_ANOTHER_BALANCER = auto()
    SPREAD = auto()
    MOVED = auto()
    FOLLOWED_STATE = auto()
    UNREAD = auto()


@immutable
class Fault:
    cause: Cause
    form: Form | None = None
    # A field of the request, or a setting's name, and a place in it.
    where: str | None = None
    offset: int | None = None
    offset_is_exact: bool = False
    # The kind of segment that `where` names.
    role: Kind | None = None
    value_kind: str | None = None
    move: Move | None = None
    # A second fault, which would keep the loss in place if only this one were mended.
    also: Fault | None = None

    @classmethod
    def of(cls, difference: Difference) -> Fault:
        return cls(
            difference.cause,
            where=difference.where,
            offset=difference.offset,
            offset_is_exact=difference.offset_is_exact,
            role=difference.role,
            move=difference.move,
            value_kind=difference.value_kind,
        )
