"""The pipeline of `tokenpulse run`. A check must see every call, and can afford to be late."""

from proxy.model import Steps
from proxy.pipeline.scheduler import Scheduler
from proxy.pipeline.shedding import Shedding
from proxy.pipeline.taps import Pipeline


class _OneJobAtATime(Scheduler):
    """A call is then answered and recorded before the next is compared, however long its own prompt takes."""

    def _put_back(self, job: Steps[None]) -> None:
        self._jobs.appendleft(job)


class _NeverBehind(Shedding):
    """Only the caps on memory remain."""

    def can_compare(self, own_bytes: int) -> bool:
        return True

    def can_read_answers(self) -> bool:
        return True


class PatientPipeline(Pipeline):
    scheduler_type = _OneJobAtATime
    shedding_type = _NeverBehind
