"""What a burst has freed goes back to the system, whether or not the proxy is ever idle."""

import gc

import pytest

from proxy.runtime import freed_memory
from proxy.runtime.freed_memory import BUSY_SECONDS, QUIET_SECONDS, FreedMemory, _resident_bytes

pytestmark = pytest.mark.skipif(freed_memory._TRIM is None, reason="only glibc returns freed memory on request")

BURST_BYTES = 64 * 2**20
# Too small for glibc to map each by itself.
BUFFER_BYTES = 32 * 1024


@pytest.fixture
def after_a_burst():
    """A few buffers outlive the burst, and so keep the heap from shrinking by itself."""
    freed_memory._TRIM(0)
    memory = FreedMemory()
    survivors = [b"x" * (BUFFER_BYTES + number) for number in range(BURST_BYTES // BUFFER_BYTES)][::50]
    yield memory, _resident_bytes() - BURST_BYTES // 2
    del survivors


def test_a_proxy_that_is_never_idle_returns_it_without_a_collection(after_a_burst, monkeypatch):
    memory, halfway = after_a_burst
    monkeypatch.setattr(gc, "collect", lambda: pytest.fail("a collection would hold up the streams"))
    for now in range(BUSY_SECONDS):
        memory.return_if_due(now, busy=True)
    assert _resident_bytes() > halfway
    memory.return_if_due(BUSY_SECONDS, busy=True)
    assert _resident_bytes() < halfway


def test_a_quiet_proxy_returns_it_sooner(after_a_burst):
    memory, halfway = after_a_burst
    memory.return_if_due(0, busy=True)
    memory.return_if_due(QUIET_SECONDS / 2, busy=False)
    assert _resident_bytes() > halfway
    memory.return_if_due(QUIET_SECONDS, busy=False)
    assert _resident_bytes() < halfway
