"""Our own writer of samples gives the text that prometheus-client's would."""

import random

import pytest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.samples import Exemplar

from proxy.export.series import Counter, Histogram, encode, is_openmetrics
from proxy.model import run_steps

LABELS = ("route", "model", "cache")
PIECES = ("a", "é", '"', "\\", "\n", "\\n", "{", "}", "{0}", "%s", 'le=""', ",", " ")

formats = pytest.mark.parametrize("accept", ["", "text/plain;version=1.0.0", "application/openmetrics-text"])


def hostile_labels():
    draw = random.Random(0)
    return [tuple("".join(draw.choices(PIECES, k=draw.randrange(4))) for _ in LABELS) for _ in range(200)]


def text_of(family, encoder):
    run_steps(family.render(encoder, page := []))
    return b"".join(page)


@formats
def test_counters(accept):
    encoder, _ = choose_encoder(accept)
    ours, theirs = Counter("x_total", "Help.", LABELS), CounterMetricFamily("tokenpulse_x", "Help.", labels=LABELS)
    for labels in dict.fromkeys(hostile_labels()):
        ours.add(labels, 2)
        theirs.add_metric(labels, 2)
    assert text_of(ours, encoder) == encode([theirs], encoder)


@formats
def test_histograms_and_their_exemplars(accept):
    encoder, _ = choose_encoder(accept)
    ours, theirs = Histogram("x", "Help.", LABELS, [1]), HistogramMetricFamily("tokenpulse_x", "Help.", labels=LABELS)
    exemplar = [Exemplar({"call_id": "c", "trace_id": "t"}, 0.5, 7.125)] if is_openmetrics(encoder) else []
    for labels in dict.fromkeys(hostile_labels()):
        ours.observe(labels, 0.5, ("c", "t", 7.125))
        ours.observe(labels, 3)
        theirs.add_metric(labels, [("1.0", 1, *exemplar), ("+Inf", 2)], 3.5)
    assert text_of(ours, encoder) == encode([theirs], encoder)
