"""What a call in a trace can be. Past these limits a figure is in another unit, or is no size or time at all."""

# The largest context window that a model offers.
MAX_INPUT_TOKENS = 10_000_000
# Several times the longest answer that a model gives.
MAX_OUTPUT_TOKENS = 2_000_000
# As Unix time, the year 2286. A Unix time in a finer unit than was said lies beyond it.
MAX_START_SECONDS = 10**10
# Starts are kept to the microsecond. A trace much shorter than that would have a rate that no float holds.
START_DECIMALS = 6
# Room for the longest prompt in blocks of 16 tokens, each with an id of twenty digits.
MAX_TRACED_LINE_BYTES = 16 << 20
# A file shows its kind within this many lines, whatever title or blank lines it opens with.
OPENING_LINES = 50


def is_start(seconds: float) -> bool:
    """Whether a call can have started then, in Unix time or since a trace began."""
    return 0 <= seconds <= MAX_START_SECONDS
