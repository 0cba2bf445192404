"""Holds the numbers of the worked example in the docs to the code."""

import json
import re
from pathlib import Path

from proxy.cache.comparing.difference import name_difference
from proxy.cache.comparing.neighbours import Neighbours
from proxy.cache.comparing.new_prompt import PromptAtHand
from proxy.cache.comparing.pair import align
from proxy.cache.comparing.stranding import measure_stranded
from proxy.cache.explanation import explain
from proxy.cache.fingerprints.hashing import Hasher
from proxy.cache.fingerprints.subtokens import SUBTOKENS_BY_BYTE, SUBTOKENS_PER_TOKEN
from proxy.cache.fingerprints.taking import take_fingerprint
from proxy.cache.judging.materiality import MIN_STRANDED_TOKENS
from proxy.dialects.prompt import Prompt, role_of
from proxy.model import run_steps

PAGE = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text("utf-8")


def says(sentence):
    return sentence in " ".join(PAGE.split())


def request(time, shop="bookshop"):
    (body,) = [block for block in re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL) if "It is 10:41" in block]
    prompt = Prompt()
    for index, message in enumerate(json.loads(body.replace("10:41", time).replace("bookshop", shop))["messages"]):
        prompt.add_text(f"messages[{index}].content", role_of(message), message["content"])
    return prompt


def fingerprinted(prompt):
    return run_steps(take_fingerprint(prompt, Hasher(b"example", b"")))


def test_the_table_is_the_fingerprint():
    old, new = (fingerprinted(request(time)).fingerprint for time in ("10:41", "10:42"))
    assert len(old) == len(new) == 4
    for chunk in range(len(old)):
        hashes = " | ".join(f"`{prompt.hashes[chunk] >> 48:04x}`" for prompt in (old, new))
        for prompt in (old, new):
            sizes = (measure(chunk, chunk + 1) for measure in (prompt.characters, prompt.subtokens, prompt.letter_sum))
            assert re.search(rf"\| {chunk} \| [^|]+" + re.escape(f"| {' | '.join(map(str, sizes))} | {hashes} |"), PAGE)
    assert says(
        "A letter counts {}, a space {}, a digit {} and a punctuation mark {}.".format(
            *b"a 1?".translate(SUBTOKENS_BY_BYTE)
        )
    )
    assert says(f"= {old.subtokens(3, 4)} subtokens")
    (value,) = old.values_in(0, len(old))
    assert says(f"at characters {value.start} to {value.end}, with a letter sum of {value.letter_sum} ")
    assert says(f"are {old.letter_sum(0, 1)} - {value.letter_sum} = {old.letter_sum(0, 1) - value.letter_sum}.")


def test_the_steps_are_the_comparison():
    old, new = (fingerprinted(request(time)) for time in ("10:41", "10:42"))
    pair = run_steps(align(new.fingerprint, old.fingerprint))
    assert says(f"*fork* at chunk {pair.fork},") and says(f"*rejoin* at chunk {pair.rejoin.new}.")
    difference = run_steps(name_difference(PromptAtHand(new), pair))
    assert says(f"has a {difference.value_kind} at character {difference.offset},")
    assert says(f"the cause is `{difference.cause}`")
    stranded = run_steps(
        measure_stranded(pair, difference.cause, Neighbours(pair.new, [], pair.fork), start=0)
    ).subtokens
    terms = " + ".join(str(pair.new.subtokens_of([chunk])) for chunk in range(len(pair.new)))
    assert says(f"{terms} = {stranded} subtokens, or about {round(stranded / SUBTOKENS_PER_TOKEN)} tokens")
    assert says(f"reports {explain(request('10:41'), request('10:42')).stranded_tokens} tokens")
    assert says(f"it would be `{explain(request('10:41'), request('10:42', 'bakery')).cause}`")
    assert says(f"at least {MIN_STRANDED_TOKENS} stranded tokens")
