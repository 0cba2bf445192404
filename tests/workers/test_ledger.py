"""The counters that a worker shares with its supervisor."""

import os

from proxy.runtime.workers.ledger import Ledger, new_ledger_file


def test_a_python_without_memory_files_shares_the_counters_all_the_same(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with open(new_ledger_file(), "rb") as file:
        workers, supervisors = Ledger(file.fileno()), Ledger(file.fileno())
    workers.count_call()
    assert supervisors.calls_begun == 1
