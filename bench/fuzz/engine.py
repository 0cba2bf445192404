"""The process that fuzzes: `python -m bench.fuzz.engine TARGET FOLDER SECONDS SEED`.

It is apart from the command, because atheris must see the product being imported, and never hands control back.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from random import Random
from time import process_time

import atheris

from bench.fuzz.folder import Folder
from bench.fuzz.limits import MAX_INPUT_BYTES, TookTooLong, check_growth, stretched, within_limits
from bench.fuzz.mutation import Mutator, words_in
from bench.fuzz.targets import TARGETS

# The other mutations are libFuzzer's own, of bytes.
STRUCTURED_SHARE = 0.7
# Of the time. Stretched inputs are slow, and seldom reach new code.
STRETCHING_SHARE = 0.15
SECONDS_BETWEEN_SAVES = 2


class Campaign:
    def __init__(self, check: Callable[[bytes], None], words: list[str], folder: Folder, seconds: float, seed: int):
        self._check, self._folder, self._seconds = check, folder, seconds
        self._random = Random(seed)
        self._mutator = Mutator(words, self._random)
        self._totals = folder.totals()
        self._began = self._saved_at = process_time()
        self._seconds_stretching = 0.0

    def mutate(self, data: bytes, max_bytes: int, _seed: int) -> bytes:
        if self._random.random() < STRUCTURED_SHARE and len(changed := self._mutator.mutate(data)) <= max_bytes:
            return changed
        return atheris.Mutate(data, max_bytes)

    def execute(self, data: bytes) -> None:
        self._totals.executions += 1
        try:
            within_limits(self._check, data)
        except (Exception, TookTooLong) as error:
            self._folder.keep(data, error)
        else:
            if self._seconds_stretching < STRETCHING_SHARE * (process_time() - self._began):
                self._stretch(data)
        self._keep_time()

    def _stretch(self, data: bytes) -> None:
        began, (shorter, longer) = process_time(), stretched(data, self._random)
        try:
            check_growth(self._check, shorter, longer)
        except (Exception, TookTooLong) as error:
            self._folder.keep(longer, error)
        self._seconds_stretching += process_time() - began

    def _keep_time(self) -> None:
        now = process_time()
        is_over = now - self._began >= self._seconds
        if is_over or now - self._saved_at >= SECONDS_BETWEEN_SAVES:
            self._totals.cpu_seconds += now - self._saved_at
            self._saved_at = now
            self._folder.save(self._totals)
        if is_over:
            # libFuzzer's own limit is on the wall clock, and it takes an ordinary exit for a crash.
            os._exit(0)


def main(name: str, path: str, seconds: str, seed: str) -> None:
    target, folder = TARGETS[name], Folder(Path(path))
    with atheris.instrument_imports(include=["proxy"]):
        check = target.load().check
    campaign = Campaign(check, words_in(target.source_files()), folder, float(seconds), int(seed))
    flags = [f"-seed={seed}", f"-max_len={MAX_INPUT_BYTES}", "-len_control=0", f"-artifact_prefix={folder.finds}/"]
    atheris.Setup([sys.argv[0], *flags, str(folder.corpus)], campaign.execute, custom_mutator=campaign.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
