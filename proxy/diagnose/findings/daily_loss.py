"""What a cache fault has lost in dollars, and what it loses in a day.

A day's loss is a projection. Traffic sleeps at night and at weekends, so the best one takes what the fault loses on an
average prompt now, times the prompts that the route had in whole days. Without such days there is only the fault's own
pace, and without enough time for a pace there is no daily figure.
"""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from proxy.diagnose.findings.episode import Episode
from proxy.diagnose.findings.sighting import Loss, Sighting
from proxy.diagnose.money.charge import in_dollars

HOUR = 3600
HOURS_A_DAY = 24
DAY = HOURS_A_DAY * HOUR
# A week has every kind of day in it.
MOST_DAYS = 7
# A test run or a demo is over sooner, and its pace says nothing of a day.
MIN_PACE_SECONDS = HOUR / 2
# Fewer misses do not show how often they come.
MIN_PRICED_MISSES = 10
# A weekday has 1.4 times the traffic of a week's average day. At twice as much, the route has outgrown its past.
OUTGROWN = 2


class PromptsADay(NamedTuple):
    prompts: float
    days: int


class PromptsByHour(Struct):
    """A route's judged prompts in each of its latest hours that had any."""

    counts: dict[int, int] = {}

    def add(self, started_at: float) -> None:
        hour, counts = int(started_at // HOUR), self.counts
        if hour in counts:
            counts[hour] += 1
            return
        counts[hour] = 1
        # The hour that is still running is kept beside the whole days.
        if len(counts) > MOST_DAYS * HOURS_A_DAY + 1:
            del counts[next(iter(counts))]

    def a_day(self, until: float) -> PromptsADay | None:
        """Over the whole days before the hour of `until`. None if there is not one."""
        now = int(until // HOUR)
        by_age = {now - hour: count for hour, count in self.counts.items() if 0 < now - hour <= MOST_DAYS * HOURS_A_DAY}
        if not (days := max(by_age, default=0) // HOURS_A_DAY):
            return None
        return PromptsADay(sum(count for age, count in by_age.items() if age <= days * HOURS_A_DAY) / days, days)


class Ledger(Struct):
    """One cause's running totals. Each sighting carries them, so the loss between any two is a subtraction."""

    nanodollars: float = 0.0
    priced_calls: int = 0
    # The first sighting of each hour, far enough back to reach over a day.
    hourly: list[Sighting] = []

    def enter(self, sighting: Sighting, nanodollars: int | None) -> None:
        if nanodollars is not None:
            self.nanodollars += nanodollars
            self.priced_calls += 1
        sighting.loss = Loss(nanodollars, self.nanodollars, self.priced_calls)
        if not self.hourly or sighting.started_at // HOUR > self.hourly[-1].started_at // HOUR:
            self.hourly.append(sighting)
            del self.hourly[: -(HOURS_A_DAY + 2)]


class Stretch(NamedTuple):
    """The bad calls from one sighting to another, with both."""

    calls: int
    priced_calls: int
    nanodollars: float

    @classmethod
    def between(cls, first: Sighting, last: Sighting) -> "Stretch":
        priced = last.loss.priced_so_far - first.loss.priced_so_far + (first.loss.nanodollars is not None)
        lost = last.loss.nanodollars_so_far - first.loss.nanodollars_so_far + (first.loss.nanodollars or 0)
        return cls(last.nth - first.nth + 1, priced, lost)

    @property
    def is_whole(self) -> bool:
        return self.priced_calls == self.calls


class Daily(NamedTuple):
    nanodollars: float
    basis: Literal["whole_days", "pace"]
    # The time that it rests on.
    seconds: float
    # False if some of the misses that it rests on had no price.
    is_whole: bool
    prompts_a_day: float | None = None


class Losses(NamedTuple):
    so_far: Stretch
    # The mean of the latest day's priced misses, or of all of them if it had none.
    nanodollars_a_call: float | None
    daily: Daily | None

    def as_json(self) -> dict[str, Any]:
        so_far, a_call, daily = self
        return {
            "dollars_lost": in_dollars(so_far.nanodollars) if so_far.priced_calls else None,
            "dollars_lost_a_call": None if a_call is None else in_dollars(a_call),
            "dollars_lost_a_day": daily and in_dollars(daily.nanodollars),
            "priced_share": so_far.priced_calls / so_far.calls,
            "day": daily
            and {
                "basis": daily.basis,
                "seconds": round(daily.seconds),
                "prompts": daily.prompts_a_day and round(daily.prompts_a_day, 1),
                "all_priced": daily.is_whole,
            },
        }


def losses_of(episode: Episode, ledger: Ledger, by_hour: PromptsByHour, prompts_now: int | None) -> Losses:
    """`prompts_now` counts all the prompts that the route has judged. It is None once the episode is over."""
    start = _start_of_latest_day(episode, ledger)
    so_far, lately = Stretch.between(episode.first, episode.last), Stretch.between(start, episode.last)
    typical = lately if lately.priced_calls else so_far
    a_call = typical.nanodollars / typical.priced_calls if typical.priced_calls else None
    if prompts_now is None or lately.priced_calls < MIN_PRICED_MISSES:
        return Losses(so_far, a_call, None)
    seconds, prompts = episode.last_seen_at - start.started_at, prompts_now - start.place + 1
    return Losses(so_far, a_call, _daily(lately, seconds, prompts, by_hour.a_day(episode.last_seen_at)))


def _start_of_latest_day(episode: Episode, ledger: Ledger) -> Sighting:
    """A day back or a little more, so that a night is in it. A sparse fault reaches back to its latest calls."""
    day_ago, latest = episode.last_seen_at - DAY, episode.latest[0]
    earlier = [each for each in ledger.hourly if each.started_at <= day_ago and each.nth >= episode.first.nth]
    start = earlier[-1] if earlier else episode.first
    return start if start.nth < latest.nth else latest


def _daily(lately: Stretch, seconds: float, prompts: int, usual: PromptsADay | None) -> Daily | None:
    """The misses of `lately` came within so many seconds, and among so many prompts."""
    if usual and prompts <= OUTGROWN * usual.prompts * max(1, seconds / DAY):
        lost = lately.nanodollars / prompts * usual.prompts
        return Daily(lost, "whole_days", usual.days * DAY, lately.is_whole, usual.prompts)
    if seconds < MIN_PACE_SECONDS:
        return None
    # The time runs from the first miss, so it has one miss fewer in it than were counted.
    lost = lately.nanodollars * (lately.calls - 1) / lately.calls
    return Daily(lost * DAY / seconds, "pace", seconds, lately.is_whole)
