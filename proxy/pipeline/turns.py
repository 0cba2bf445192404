"""When one call's job runs, and how far it may go.

The cache diagnosis goes by the order in which calls were sent, answered and ended. So each of these three *stages*
takes a place in the scheduler's queue as it happens, and a job goes no further than the stages whose turn has come.
"""

from collections.abc import Callable

from proxy.model import Steps
from proxy.pipeline.scheduler import Scheduler

# A client often sends its next request the moment that a call ends, and that request goes first.
RECORD_AFTER_SECONDS = 0.003
# The stages. They are plain numbers because Python 3.11 is slow to look up a member of an enumeration.
SENT, ANSWERED, ENDED = 1, 2, 3

# Makes the job, which clears `has_job` as it ends. It is passed each time, since keeping it would be a reference cycle.
Work = Callable[[], Steps[None]]


class Turns:
    __slots__ = ("_scheduler", "due", "has_job", "places")

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.has_job = False
        # The last stage whose turn has come.
        self.due = SENT
        # How many places it holds for turns to come.
        self.places = 0

    def take_place(self, stage: int, work: Work) -> None:
        self.places += 1
        self._scheduler.gather(self._turn(stage, work), RECORD_AFTER_SECONDS if stage == ENDED else 0.0)

    def hurry(self, work: Work, first: bool) -> None:
        """Waits for no company, and from now on lets the job go as far as the call has."""
        self.due = ENDED
        if not self.has_job:
            self.has_job = True
            if first:
                self._scheduler.add_first(work())
            else:
                self._scheduler.add(work())

    def advance_to(self, stage: int, work: Work) -> Steps[None]:
        """Runs the job within the caller's own. One that is under way goes on to this stage by itself."""
        self.due = max(self.due, stage)
        if not self.has_job:
            self.has_job = True
            yield from work()

    def _turn(self, stage: int, work: Work) -> Steps[None]:
        self.places -= 1
        yield from self.advance_to(stage, work)
