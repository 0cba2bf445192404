"""Spares the work on whatever a request repeats, without keeping any of its text.

An agent sends its whole conversation again on every turn. Two kinds of thing are remembered, each under a keyed digest:

    a run of messages, by its bytes    where its segments stand and what they are, so it is not parsed or laid out
    a segment, by its text             its chunks' numbers, so it is not cut or hashed (`cache/fingerprints`)

The second also serves where the first cannot: in a small request, in the tools, and after an edit that moves messages.

Invariants:

- What is remembered changes only the cost. A prompt and its fingerprint are the same whatever a memo holds.
- An entry's key includes the scope (the route and credential) and a secret, so one caller's entry never serves another.
- A digest is Python's own hash: SipHash for text and bytes, about as wide as a chunk's hash. It needs no encoded copy,
  and on texts of a kilobyte is about four times as fast as SHA-256. PYTHONHASHSEED may fix its key, so a digest is no
  secret from whoever can read this process's memory. None leaves its process.
"""
