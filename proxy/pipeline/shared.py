"""What all the taps of a process share."""

from dataclasses import dataclass, field
from functools import partial

from proxy.dialects.reuse.history import MAX_LAYOUT_BYTES
from proxy.dialects.reuse.memo import Memo
from proxy.pipeline.held import HeldTime
from proxy.pipeline.in_order import InOrder
from proxy.pipeline.recorder import Recording
from proxy.pipeline.scheduler import Scheduler
from proxy.pipeline.shedding import Shedding


@dataclass(frozen=True, slots=True)
class Shared:
    scheduler: Scheduler
    shedding: Shedding
    held: HeldTime
    recorder: Recording
    in_order: InOrder
    layouts: Memo = field(default_factory=partial(Memo, MAX_LAYOUT_BYTES))
