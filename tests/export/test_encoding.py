"""A record's bytes are those that orjson, which wrote the released logs, would give."""

import random

import orjson
import pytest

from proxy.model import Call, Timing
from proxy.pipeline.recorder import encode_record
from tests.support import recordings
from tests.support.pricing import play, recorded_calls


def test_real_answers():
    paths = sorted(recordings.RECORDED.glob("*/*.json"))[::5]
    if not paths:
        pytest.skip(f"no recordings in {recordings.RECORDED}")
    played = [call for path in paths for call in recorded_calls(f"{path.parent.name}/{path.stem}")]
    records = [record for record, _ in play(played)]
    assert any(record.cost.dollars for record in records)
    assert list(map(encode_record, records)) == list(map(orjson.dumps, records))


def test_odd_names_and_figures():
    draw = random.Random(0)
    characters = [*map(chr, range(160)), "é", "\u2028", "\ufffd", "😀"]
    for _ in range(500):
        figures = [draw.choice([0.0, float("nan"), float("inf"), 10 ** draw.uniform(-12, 15)]) for _ in range(8)]
        name = "".join(draw.choices(characters, k=12))
        call = Call(id="1", started_at="", route="r", model=name, timing=Timing(*figures))
        assert encode_record(call) == orjson.dumps(call)
