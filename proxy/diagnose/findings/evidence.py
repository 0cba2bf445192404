"""All that a Watch needs of one call. It is smaller than a record, so it is what waits to be sorted or is sent on."""

from operator import attrgetter

import msgspec

from proxy.diagnose.figures import Figures
from proxy.diagnose.findings.judgement import Judgement, judge
from proxy.diagnose.findings.slower.sample import Label, Sample, sample_of
from proxy.diagnose.record import Record

# When a call ended, when it started, and its id. Calls are watched in the order of these.
Place = tuple[float, float, str]


class Evidence(msgspec.Struct, gc=False, array_like=True):
    place: Place
    started_at: float
    route: str
    judgement: Judgement
    is_generation: bool
    sample: Sample | None


BY_PLACE = attrgetter("place")
_Labels = tuple[Label, ...]
# The distinct labels, the index among them of each sample's, and the calls without them.
_decode_batch = msgspec.msgpack.Decoder(tuple[list[_Labels], list[int], list[Evidence]]).decode


def place_of(record: Record, started_at: float) -> Place:
    return started_at + (record.timing.duration_seconds or 0), started_at, str(record.id)


def evidence_of(record: Record, started_at: float, figures: Figures, target_seconds: float | None) -> Evidence:
    """`target_seconds` takes the place of the record's own first-token target."""
    is_generation = record.is_generation
    return Evidence(
        place_of(record, started_at),
        started_at,
        record.route,
        judge(record, started_at, figures, target_seconds),
        is_generation,
        sample_of(record, figures, started_at) if is_generation else None,
    )


def encode_evidence(calls: list[Evidence]) -> bytes:
    """It uses the calls up. Labels, which are slow to decode, are written once for all the calls that share them."""
    distinct: dict[_Labels, int] = {}
    indexes = []
    for call in calls:
        if sample := call.sample:
            indexes.append(distinct.setdefault(sample.labels, len(distinct)))
            sample.labels = ()
    return msgspec.msgpack.encode((list(distinct), indexes, calls))


def decode_evidence(encoded: bytes) -> list[Evidence]:
    distinct, indexes, calls = _decode_batch(encoded)
    for sample, index in zip([call.sample for call in calls if call.sample], indexes, strict=True):
        sample.labels = distinct[index]
    return calls
