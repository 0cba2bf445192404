"""Why a prefix cache missed. The provider's usage says whether it did; comparing requests says why.

`diagnoser.py` takes each call through three folders, each of which opens with its invariants and an example:

    fingerprints/   on arrival   the prompt's text becomes keyed hashes, positions and counts
    comparing/      on arrival   the fingerprint is set beside recent ones, and then the text is dropped
    judging/        at the end   that comparison and the provider's token counts give the verdict

`digesting.py` does all that needs a prompt's text, in the process that has it. The rest needs the one shared memory.
`explanation.py` uses the first two on a pair of saved requests. Nothing here reads a clock or a socket.
"""
