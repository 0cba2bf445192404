"""The longest silences of a stream, each with whose it was, so that no reader has to guess it from the timeline.

The stream is cut into stretches at its output events and at the ends of its pauses. Within one stretch, a client's wait
comes first, since it begins with a write; a hold of the proxy comes last, since it ends with a read; and the rest is
the provider's. So 9 s without a token, with 2 s of client wait and a read 1 s late, are client 2, stall 6 and proxy 1.
"""

from proxy.model import Silence, SilenceKind

# A shorter silence is hardly felt, and the gaps' histogram has it anyway.
MIN_SILENCE_SECONDS = 0.5
MAX_SILENCES = 8
_PAUSES = (SilenceKind.TOOL, SilenceKind.REASONING)


class Silences:
    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self.shortest = min(MIN_SILENCE_SECONDS, stall_seconds)
        self._kept: list[Silence] = []
        # Keep-alives cut a pause into short stretches, which are joined here until it ends.
        self._open_pause: Silence | None = None
        # Where the present stretch began, and the client's wait up to then.
        self._since = self._waited = 0.0

    def end_stretch(self, at: float, waited: float, late: float, kind: SilenceKind | None) -> None:
        """`kind` is that of the provider's part, or None where it owed no token, as before the first."""
        if at - self._since >= self.shortest or kind in _PAUSES:
            self._share_out(at, waited, late, kind)
        self._since, self._waited = at, waited

    def pass_short_stretches(self, until: float) -> None:
        """Each was shorter than `shortest`, and held no pause and no wait."""
        self._since = until

    def recast_pause_as_stall(self) -> None:
        """The latest pause went on for too long, and never ended."""
        if self._open_pause:
            self._open_pause = (SilenceKind.STALL, *self._open_pause[1:])

    def longest(self) -> tuple[Silence, ...]:
        """In order of time."""
        self._close_pause()
        in_order = sorted(self._kept, key=lambda silence: silence[1])
        return tuple((kind, round(start, 4), round(end, 4)) for kind, start, end in in_order)

    def _share_out(self, at: float, waited: float, late: float, kind: SilenceKind | None) -> None:
        start = min(at, self._since + waited - self._waited)
        end = max(start, at - late)
        self._keep((SilenceKind.CLIENT, self._since, start))
        self._keep((SilenceKind.PROXY, end, at))
        if kind is SilenceKind.GAP:
            # The sums are those of `OutputTiming.silence_until`, so that rounding cannot set the two apart.
            is_stall = at - waited - late - (self._since - self._waited) >= self._stall_seconds
            self._keep((SilenceKind.STALL if is_stall else kind, start, end))
        elif kind is not None and end > start:
            self._extend_pause(kind, start, end)

    def _extend_pause(self, kind: SilenceKind, start: float, end: float) -> None:
        pause = self._open_pause
        if pause and pause[0] is kind and start - pause[2] < self.shortest:
            start = pause[1]
        else:
            self._close_pause()
        self._open_pause = (kind, start, end)

    def _close_pause(self) -> None:
        if self._open_pause:
            self._keep(self._open_pause)
            self._open_pause = None

    def _keep(self, silence: Silence) -> None:
        kind, start, end = silence
        if kind is SilenceKind.STALL or end - start >= self.shortest:
            self._kept.append(silence)
            if len(self._kept) > MAX_SILENCES:
                self._kept.remove(min(self._kept, key=_importance))


def _importance(silence: Silence) -> tuple[bool, float]:
    """A stall is kept before any other silence, so a stalled call always shows one."""
    kind, start, end = silence
    return kind is SilenceKind.STALL, end - start
