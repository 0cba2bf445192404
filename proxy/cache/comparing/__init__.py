"""A new fingerprint beside recent ones: what they share, and where and how they part.

`comparison.py` asks three questions in turn:

1. Which recent prompts begin like this one? (`matching.py`, which looks them up in `memory.py`)
2. If one of them then differs, what is the difference? (`prefix_break.py` picks a `pair.py`; `difference.py` names it)
3. How much text after it was sent before, and so is *stranded* by it? (`stranding.py`, which asks `neighbours.py`)

A difference may be that unchanged text has *moved*. `moves.py` lists the ways, and `behind_history.py`, `flattened.py`,
`system_context.py` and `opening_context.py` find them. Another agent's prompt (`handoff.py`) is no difference at all.

Of two prompts, the *new* has just arrived and the *old* is remembered. Their *fork* is the first chunk at which they
differ, and they *rejoin* at the first later chunk that both have. With a letter for each chunk's hash:

    old   A B C D E
    new   A X C D E F      fork 1, rejoin 2. C D E are stranded; F is new, and would have been paid for anyway.

Invariants:

- Only the new prompt has text. The old one is a fingerprint, so every test of it is a test of hashes and sums.
- That text may be in a worker. The three tests that read it are put as questions (`new_prompt.py`).
- Prompts are looked up and filed one at a time, so of two that arrive together the second always finds the first.
- A `Comparison` holds no text, and knows no token counts. It says what could have been reused, not whether it was.
- A position is a chunk's index in the new prompt, unless its name says otherwise.
- The time to find a prompt does not depend on how many are remembered. Only a few are ever compared in full.
- A loop over a whole prompt runs in `batches` and yields between them. Memory may change at any yield.
- Text that recurs by chance is not stranded. The thresholds that tell chance from habit are judgements, not laws:
  run `python -m bench cache-accuracy` after changing one.
"""
