"""What waits to be looked at, and what is given up when that is too much.

The cache comparison goes first, then the reading of bodies. A call's record is never given up.
"""

from proxy.pipeline.scheduler import BEHIND_JOBS, Scheduler

# Either is about half a second of comparing: about 1 ms a prompt, and 15 ms a megabyte.
COMPARING_MAX_JOBS = 500
COMPARING_MAX_BYTES = 32 * 2**20
# A burst, such as every stream ending at once, is worked off within this time and loses nothing.
READING_MAX_SECONDS_BEHIND = 1.0
READING_MAX_JOBS = 2000
# Parsing this much takes under a millisecond.
READ_AT_ONCE_BYTES = 256 * 1024
# For all calls together. The first holds four requests of the largest size that is read.
MAX_REQUEST_COPY_BYTES = 128 * 2**20
MAX_UNREAD_ANSWER_BYTES = 64 * 2**20
# Eight of the largest events or unstreamed answers that are read.
MAX_UNFINISHED_FRAME_BYTES = 128 * 2**20
# Nearly every event and answer is smaller. These are not counted, so a few large calls cannot blind all the others.
SMALL_FRAME_BYTES = 64 * 1024


class Shedding:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        # Copies of requests and what they decompress to, from their first byte until their prompts have been compared.
        self.request_bytes = 0
        # Those of them that are whole, and so wait for nothing but us.
        self.whole_request_bytes = 0
        self.unread_answer_bytes = 0
        self.unfinished_frame_bytes = 0

    def can_compare(self, own_bytes: int) -> bool:
        others_bytes = self.whole_request_bytes - own_bytes
        return self._scheduler.waiting_jobs <= COMPARING_MAX_JOBS and others_bytes <= COMPARING_MAX_BYTES

    def should_read_at_once(self, own_bytes: int) -> bool:
        """A request that will not be compared is cheaper to parse and drop now than to hold until its turn."""
        return own_bytes <= READ_AT_ONCE_BYTES and not self.can_compare(own_bytes)

    def can_keep_order(self) -> bool:
        """Whether each step of a call may take a place of its own in the queue. Past this, a call takes only one."""
        return self._scheduler.waiting_jobs <= BEHIND_JOBS

    def can_go_first(self) -> bool:
        """Past this, no long comparisons are left to overtake, and overtaking would only starve the oldest jobs."""
        return self._scheduler.waiting_jobs <= COMPARING_MAX_JOBS

    def can_read_answers(self) -> bool:
        scheduler = self._scheduler
        return scheduler.waiting_jobs <= READING_MAX_JOBS or scheduler.seconds_behind <= READING_MAX_SECONDS_BEHIND

    def can_copy_request(self, more_bytes: int) -> bool:
        return self.request_bytes + more_bytes <= MAX_REQUEST_COPY_BYTES

    def can_hold_frame(self, more_bytes: int) -> bool:
        return self.unfinished_frame_bytes + more_bytes <= MAX_UNFINISHED_FRAME_BYTES
