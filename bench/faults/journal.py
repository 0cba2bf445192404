"""What the upstreams received. Each note is written to a file at once, so that it outlives a replica that is killed."""

import sys
from collections.abc import Iterable
from pathlib import Path

from bench.faults.script import Script

BEGUN, EXACT, ALTERED = "begun", "exact", "altered"


class Journal:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)

    def close(self) -> None:
        self._file.close()

    def note_head(self, name: str) -> None:
        self._note(name, BEGUN)

    def note_request(self, script: Script, body: bytes | None) -> None:
        """`body` is None when the script has the upstream act on the head alone."""
        exact = body is None or (body == script.request_body and not script.request_broken)
        self._note(script.name, EXACT if exact else ALTERED)

    def _note(self, name: str, what: str) -> None:
        self._file.write(f"{name} {what}\n".encode())


def read_journals(paths: Iterable[Path]) -> dict[str, list[str]]:
    """The notes of all upstreams, by the call's name."""
    notes: dict[str, list[str]] = {}
    for path in paths:
        with path.open() as lines:
            for name, what in map(str.split, lines):
                notes.setdefault(name, []).append(sys.intern(what))
    return notes
