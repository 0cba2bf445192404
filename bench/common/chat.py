"""What the plain loads ask: a stable system text, and a question that varies."""

MODEL = "gpt-4o-mini"
API_KEY = "sk-benchmark-loopback-only"
# The usual rule of thumb for English.
BYTES_A_TOKEN = 4
# OpenAI caches a prompt in steps of this many tokens.
_CACHE_BLOCK_TOKENS = 128
_POLICY = "Answer from the handbook, name the section you used, and say so when it does not cover the question.\n"


def system_text(kilobytes: float) -> str:
    size = int(kilobytes * 1000)
    return (_POLICY * (size // len(_POLICY) + 1))[:size]


def question(serial: int) -> str:
    return f"What does the handbook say about case {serial}?"


def cached_tokens(input_tokens: int) -> int:
    """What a warm cache would report."""
    return input_tokens // _CACHE_BLOCK_TOKENS * _CACHE_BLOCK_TOKENS
