"""All the work on a prompt that needs its text. It runs where the prompt is, and needs no state but the key."""

from typing import NamedTuple

from msgspec import Struct

from proxy.cache.comparing.index_keys import IndexKeys
from proxy.cache.comparing.look_back import LookBack
from proxy.cache.fingerprints.fingerprint import Fingerprint
from proxy.cache.fingerprints.fingerprinted_prompt import FingerprintedPrompt
from proxy.cache.fingerprints.hashing import Hasher, utf8
from proxy.cache.fingerprints.taking import MAX_MEMO_BYTES, take_fingerprint
from proxy.cache.judging.audience import Audience
from proxy.cache.judging.outline import Outline
from proxy.cache.lineage.conversations import Traits
from proxy.cache.lineage.marks import take_marks
from proxy.cache.lineage.prompt_kinds import Setups
from proxy.dialects.prompt import MAX_SEGMENTS, Prompt
from proxy.dialects.reuse.memo import Memo
from proxy.model import Steps, immutable


@immutable
class Arrival:
    """Holds the prompt and the credential, so it never leaves the process that relays the call."""

    call_id: str
    route: str
    model: str | None
    credential: str
    prompt: Prompt
    at: float  # Unix time


class Facts(Struct, frozen=True, array_like=True):
    """What is known of a call and its prompt, besides the fingerprint."""

    call_id: str
    route: str
    model: str | None
    at: float  # Unix time
    # The API's own way. The upstream's rule may replace it.
    look_back: LookBack
    outline: Outline
    audience: Audience
    traits: Traits


class Digest(NamedTuple):
    """An arrival without its text and its credential. This is what a worker sends to its supervisor."""

    facts: Facts
    fingerprint: Fingerprint
    keys: IndexKeys


class Digester:
    def __init__(self, key: bytes) -> None:
        self.key = key
        self._memo = Memo(MAX_MEMO_BYTES)
        self._setups = Setups()

    def digest(self, arrival: Arrival) -> Steps[tuple[Digest, FingerprintedPrompt] | None]:
        """The text comes too, for the comparison's questions. None for a prompt that cannot be compared."""
        prompt = arrival.prompt
        if not 0 < len(prompt.segments) <= MAX_SEGMENTS:
            return None
        hasher = Hasher(self.key, scope=utf8(f"{arrival.route}\n{arrival.credential}"))
        text = yield from take_fingerprint(prompt, hasher, self._memo)
        fingerprint = text.fingerprint
        keys = yield from IndexKeys.of(fingerprint)
        marks = yield from take_marks(prompt, text)
        setup = yield from self._setups.setup_of(prompt, text)
        yield
        facts = Facts(
            arrival.call_id,
            arrival.route,
            arrival.model,
            arrival.at,
            LookBack.of(prompt),
            Outline.of(prompt, fingerprint),
            Audience.of(prompt, fingerprint.breakpoints.values()),
            Traits(marks, setup, arrival.at),
        )
        return Digest(facts, fingerprint, keys), text
