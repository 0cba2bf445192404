"""Each shortcut in comparing, lineage and judging gives what the plain way gives."""

from array import array
from dataclasses import fields, replace
from random import Random

import pytest

from proxy.cache.comparing.index import LargeIndex, SmallIndex
from proxy.cache.comparing.index_keys import ANCHORS, BLOCK_CHUNKS, CHUNKS_PER_STEP, IndexKeys
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.hashing import Hasher
from proxy.cache.fingerprints.packing import PageStore
from proxy.cache.fingerprints.taking import take_fingerprint
from proxy.cache.judging.rules import Rule
from proxy.cache.lineage.prompt_kinds import Setups, _read_any_script, _read_ascii
from proxy.dialects.prompt import Kind, Prompt
from proxy.model import run_steps

RANDOM = Random(0)
HASHES = [RANDOM.getrandbits(64) for _ in range(3 * CHUNKS_PER_STEP)]


@pytest.mark.parametrize("chunks", [1, BLOCK_CHUNKS - 1, BLOCK_CHUNKS, BLOCK_CHUNKS + 1, len(HASHES)])
def test_remembered_blocks_give_the_plain_sums_and_anchors(chunks):
    # The second has the same later blocks as the first, after another opening.
    for hashes in (HASHES[:chunks], [7, *HASHES[1:chunks]], HASHES[:chunks]):
        keys = run_steps(IndexKeys.of(Fingerprint(0, {}, array("Q", hashes))))
        sums = [0]
        for place, chunk_hash in enumerate(hashes):
            sums.append((sums[-1] + chunk_hash * (2 * place + 1)) % 2**64)
        assert (list(keys.prefixes(range(chunks + 1))), keys.anchors) == (sums, sorted(hashes)[:ANCHORS])


def test_the_small_index_agrees_with_the_large_whatever_the_order_of_arrivals():
    random, small, large, filed = Random(2), SmallIndex(), LargeIndex(), []
    for number in range(500):
        keys = array("Q", random.sample(HASHES[:40], 5))
        filed.append(SeenPrompt(Fingerprint(0, {}), number + random.randrange(4), index_keys=keys))
        added, removed = filed[-1], filed.pop(random.randrange(len(filed))) if len(filed) > 6 else None
        for index in (small, large):
            index.add(added)
            if removed:
                index.remove(removed)
        assert list(small.get_each(HASHES[:40])) == list(large.get_each(HASHES[:40]))


def test_ascii_is_read_as_any_script_is():
    pieces = ["May", "monday", "PM", "rule", "a-b", "_", "-", "7", "x9", "10:41", " ", " ", "\n", ".", "\x1c", "\0"]
    random = Random(1)
    for _ in range(2000):
        text = "".join(random.choices(pieces, k=random.randrange(12)))
        assert _read_ascii(text) == _read_any_script(text)


def test_instructions_that_differ_only_in_digits_get_the_setup_that_reading_them_gives():
    pieces = ["May", "rule ", "é", "٣", " ", "-", "#", "x#", "##:##", "# " * 40]
    random, remembering = Random(3), Setups()
    patterns = ["".join(random.choices(pieces, k=4)) for _ in range(40)]
    for _ in range(600):
        prompt = Prompt()
        prompt.add_json("tools[0]", Kind.TOOL, {"name": random.choice("ab")})
        text = "".join(random.choice("0179") if letter == "#" else letter for letter in random.choice(patterns))
        prompt.add_text("system", Kind.SYSTEM, text)
        prompt.add_text("messages[0]", Kind.USER, "Why?")
        taken = run_steps(take_fingerprint(prompt, Hasher(b"key", random.choice((b"one", b"other")))))
        assert run_steps(remembering.setup_of(prompt, taken)) == run_steps(Setups().setup_of(prompt, taken))


def test_a_rule_keeps_every_field_that_is_not_learnt():
    guess = Rule(**{field.name: object() for field in fields(Rule)})
    plain = replace(guess, minimum_tokens=1, block_tokens=2, lifetime_seconds=3, writes="automatic")
    revised = guess.with_learnt(1, 2, 3, "automatic")
    assert all(getattr(revised, field.name) is getattr(plain, field.name) for field in fields(Rule))


def test_values_that_a_worker_finds_after_packing_are_kept():
    fingerprint = Fingerprint(0, {}, array("Q", HASHES))
    packed = PageStore(2**20).pack(fingerprint)
    fingerprint.searched_chunks.append(5)
    assert packed.unpack().columns() == fingerprint.columns()
