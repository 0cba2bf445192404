"""Whatever the memo holds, a fingerprint is the one that reading the whole prompt gives.

Whole requests, real and edited, are tried in tests/dialects/test_reuse.py.
"""

import tracemalloc
from dataclasses import asdict
from itertools import accumulate

import orjson
import pytest

from proxy.cache.fingerprints import fingerprinted_prompt, rows, taking
from proxy.cache.fingerprints.hashing import SUM_MODULUS, Hasher, utf8
from proxy.cache.fingerprints.subtokens import SUBTOKENS_BY_BYTE
from proxy.cache.fingerprints.taking import MAX_MEMO_BYTES, take_fingerprint
from proxy.cache.fingerprints.values import find_values
from proxy.dialects.prompt import Kind, Prompt, Segment
from proxy.dialects.reuse import segments
from proxy.dialects.reuse.memo import Memo
from proxy.model import run_steps
from tests.support.caching import prose
from tests.support.heap import held_by

HASHER = Hasher(b"key", b"scope")
# Room for a few segments, so that it forgets all the time.
CRAMPED_BYTES = 6000


def numbers_of(prompt, *memos, hasher=HASHER):
    """The fingerprint, and the values that a comparison would then find in the last chunks."""
    taken = run_steps(take_fingerprint(prompt, hasher, *memos))
    values = [taken.search_for_values(chunk) for chunk in range(len(taken.fingerprint))[-3:]]
    return asdict(taken.fingerprint), values


def assert_memos_change_nothing(prompts):
    roomy, cramped = Memo(MAX_MEMO_BYTES), Memo(CRAMPED_BYTES)
    for prompt in prompts:
        assert numbers_of(prompt, roomy) == numbers_of(prompt, cramped) == numbers_of(prompt)


def prompt_of(*texts):
    return Prompt([Segment("where", Kind.USER, text) for text in texts])


def test_segments_that_are_alike_in_all_but_one_way():
    long_json = f'["{"a" * rows.MAX_JSON_CHARACTERS}"]'
    alike = [
        Segment("", Kind.USER, "ab"),
        Segment("", Kind.USER, "\u6261"),
        Segment("", Kind.USER, "\ud83d"),
        Segment("", Kind.USER, ""),
        Segment("", Kind.ASSISTANT, "ab"),
        Segment("", Kind.USER, "ab", breakpoint_ttl=300),
        Segment("", Kind.USER, "ab", opaque=True),
        Segment("", Kind.USER, "ab", opaque=True, encrypted=True),
        Segment("", Kind.USER, "12"),
        Segment("", Kind.USER, "12", structure=12),
        Segment("", Kind.USER, long_json),
        Segment("", Kind.USER, long_json, structure=orjson.loads(long_json)),
    ]
    assert_memos_change_nothing(Prompt([segment, Segment("", Kind.USER, "Why?")]) for segment in alike)


def test_a_value_that_moves_out_of_the_searched_opening():
    dated = prose("dated", 300) + " It is 10:41."
    assert_memos_change_nothing(prompt_of("a" * size, "b", dated, "Why?") for size in (10, 39_500, 10))


def test_texts_too_long_to_digest_in_one_step(monkeypatch):
    monkeypatch.setattr(segments, "CHARACTERS_PER_STEP", 100)
    text = prose("long", 100)
    changed = [text[:at] + "#" + text[at + 1 :] for at in (0, 99, 100, len(text) - 1)]
    assert_memos_change_nothing(prompt_of(each, "Why?") for each in (text, *changed, text[:100], text[:200]))


def test_columns_are_the_plain_totals_across_steps(monkeypatch):
    monkeypatch.setattr(taking, "BATCH_SEGMENTS", 3)
    monkeypatch.setattr(rows, "ROWS_PER_STEP", 4)
    texts = [f"On 2026-03-0{index} é {prose(index, 40 * index * index)}" for index in range(1, 9)]
    taken = run_steps(take_fingerprint(prompt_of(*texts), HASHER, Memo(MAX_MEMO_BYTES)))
    fingerprint, whole = taken.fingerprint, "".join(texts)
    ends = fingerprint.characters_before
    before = [utf8(whole[:end]) for end in ends]
    assert [ends[start] for start in fingerprint.segment_starts] == list(accumulate(map(len, texts), initial=0))
    assert list(fingerprint.subtokens_before) == [sum(data.translate(SUBTOKENS_BY_BYTE)) for data in before]
    letter_sums = [sum(data.translate(HASHER.letter_scores)) % SUM_MODULUS for data in before]
    assert list(fingerprint.letter_sum_before) == letter_sums
    assert taken.search_for_values(fingerprint.segment_starts[7]) == find_values(texts[7], 0, 20) != []


@pytest.fixture
def read(monkeypatch):
    """The texts that were measured or searched."""
    texts = set()
    monkeypatch.setattr(taking, "rows_of", lambda each, hasher: texts.add(each.text) or rows.rows_of(each, hasher))
    monkeypatch.setattr(
        fingerprinted_prompt, "find_values", lambda text, *stretch: texts.add(text) or find_values(text, *stretch)
    )
    return texts


def test_only_new_segments_are_read_wherever_they_stand(read):
    remembered, turns = Memo(MAX_MEMO_BYTES), [prose(turn, 300) for turn in range(6)]
    run_steps(take_fingerprint(prompt_of("It is 10:41.", *turns[:4]), HASHER, remembered))
    read.clear()
    run_steps(take_fingerprint(prompt_of("It is 10:42.", *turns), HASHER, remembered))
    assert read == {"It is 10:42.", *turns[4:]}


def test_another_scope_gains_nothing(read, monkeypatch):
    monkeypatch.setattr(taking, "BATCH_SEGMENTS", 1)
    remembered, prompt, other = Memo(MAX_MEMO_BYTES), prompt_of(prose("rules"), "Why?"), Hasher(b"key", b"other")
    numbers_of(prompt, remembered)
    read.clear()
    numbers = numbers_of(prompt, remembered, hasher=other)
    assert read == {prose("rules"), "Why?"}
    assert numbers == numbers_of(prompt, hasher=other)


def test_it_holds_no_text():
    remembered = Memo(MAX_MEMO_BYTES)
    numbers_of(prompt_of(f"secret-4711 {prose('rules')}", "secret-4711", "Why?"), remembered)
    assert held_by(remembered, "secret-4711") == []


def test_what_is_in_use_stays_while_the_rest_is_forgotten_within_the_bound():
    bound = 200_000
    tracemalloc.start()
    remembered = Memo(bound)
    remembered.put(0, b"in use")
    for digest in range(2**62, 2**62 + 10_000):
        remembered.put(digest, bytes(rows.ROW.size))
        assert remembered.get(0) == b"in use"
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert bound / 2 < peak < bound
    assert remembered.get(2**62) is None
