"""What is wrong on each route, since when, and whether it still is. Calls flow one way:

    symptoms   says what is wrong with one call, as a sighting
    judgement  gives all of one call's verdicts; with its `slower` sample, they are the call's `evidence`
    route      hands each sighting to the tracker of its symptom
    tracker    tells a run of sightings from stray ones, and opens an episode
    episode    dates that run, and decides when it is over
    capacity   asks whether load explains missed targets
    hanging    asks whether the calls still in flight show an outage
    daily_loss says what a cache fault has lost in dollars, and what it loses in a day
    describing turns an episode into a `finding`, in the words of `wording`
    causes     folds a finding into the one that caused it
    watch      holds the routes and their `slower` watches, and ranks what they found

`calls_filter` names the calls that a finding counts, and `membership` tells whether a call is one of them.

Nothing here reads a clock. Evidence is counted in calls, so silence neither starts nor ends a finding.
"""

from proxy.diagnose.findings.best_advice import with_best_advice
from proxy.diagnose.findings.watch import Watch
from proxy.model import Hanging

__all__ = ["Hanging", "Watch", "with_best_advice"]
