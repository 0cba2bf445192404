"""From a prompt's text to what may be remembered of it.

A dialect lays a request out as *segments*: one for each tool, message or block, in the order in which the provider
caches them. Each segment is cut into *chunks* of about a paragraph. Of each chunk a fingerprint keeps:

    hash         whether two chunks are the same
    characters   where it stands
    subtokens    an estimate of its tokens, in thirteenths of a token so that sums stay whole numbers
    letter sum   a checksum that is blind to order, digits and spaces

It also keeps the place and hash of some *values*: dates, times, numbers and ids.

Invariants:

- A fingerprint holds no text. Its hashes and letter sums depend on a secret key and on the scope (the route and
  credential), so they cannot be tested against a guess, and prompts of two scopes have nothing in common.
- Every segment has at least one chunk, and no chunk spans two segments.
- The text decides where it is cut, so an edit changes the chunks that it touches and leaves later ones as they were.
- Characters, subtokens and letter sums are running totals, so any stretch of chunks is measured by one subtraction.
- A fingerprint does not change once its call is answered, but for the values that a comparison may still find while it
  waits for a worker. Long ones are then stored in shared pages (`packing.py`).
- Replicas compare each other's fingerprints. A change to the cuts, the hashes, the estimate or the numbers of `Kind`
  needs a new `FORMAT` in `pipeline/sharing/encoding.py`.

For example, a system text of three paragraphs whose first holds the time, and then a question:

    segment       0 (system)                             1 (user)
    chunk         0                 1          2         3
    at 10:41      "It is 10:41..."  rules      more      question       hashes  A B C D
    at 10:42      "It is 10:42..."  rules      more      question       hashes  E B C D

Only chunk 0 has another hash. Its letter sum is the same in both, which later shows that only digits changed.
Each segment is measured by itself (`rows.py`), and its numbers are remembered (`dialects/reuse`) for the next prompt.
docs/architecture.md works such a pair through with real numbers. Start reading at `fingerprint.py`, then `taking.py`.
"""
