"""The metrics and the report count the same calls as priced, and as needing a price."""

from itertools import product

import orjson
import pytest
from prometheus_client import generate_latest

from proxy.diagnose.money.charge import charge_of
from proxy.diagnose.money.spending import Spending
from proxy.diagnose.record import read_record
from proxy.export.metrics import Metrics
from proxy.model import Call, Cost, Outcome, Usage, run_steps
from proxy.settings.schema import Buckets
from tests.support.harness import total


def call(**fields):
    return Call(id="1", started_at="2026-01-01T00:00:00.000Z", route="shop", **fields)


def by_metrics(calls):
    metrics = Metrics(Buckets(), 10, lambda: 0)
    for each in calls:
        metrics.add(each)
    page = run_steps(metrics.render(generate_latest, {})).decode()
    priced, unpriced = (total(page, name) or 0 for name in ("priced_calls_total", "unpriced_calls_total"))
    return priced, priced + unpriced, total(page, "cost_dollars_total") or 0


def by_report(calls):
    cost = Spending.of_calls(charge_of(read_record(orjson.dumps(each))) for each in calls).as_json(len(calls))
    return cost["priced_calls"], cost["billable_calls"], cost["dollars"] or 0


def test_a_call_that_was_cut_off_before_its_answer_lacks_a_price():
    calls = [
        call(model="m", generation=True, status=200, cost=Cost(0.5)),
        call(model="m", generation=True, outcome=Outcome.TIMEOUT),
        call(model="m", generation=True, status=429, outcome=Outcome.HTTP_ERROR),
        call(status=200),
    ]
    assert by_metrics(calls) == by_report(calls) == (1, 2, 0.5)


@pytest.mark.parametrize("outcome", Outcome)
def test_they_agree_on_every_kind_of_call(outcome):
    kinds = product((None, 200, 500), (None, "m"), (False, True), (None, 10), (None, 0.0, 0.25, 1e9))
    calls = [
        call(outcome=outcome, status=status, model=model, generation=generation, usage=Usage(tokens), cost=Cost(spent))
        for status, model, generation, tokens, spent in kinds
    ]
    assert by_metrics(calls) == by_report(calls)
