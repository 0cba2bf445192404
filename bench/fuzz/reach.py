"""The coverage of a corpus: `python -m bench.fuzz.reach TARGET FOLDER`.

It is a process of its own, so that it sees the lines that run on import.
"""

import logging
import sys
from contextlib import suppress
from pathlib import Path

from coverage import Coverage

from bench.fuzz.folder import Folder
from bench.fuzz.limits import TookTooLong, within_limits
from bench.fuzz.targets import TARGETS


def main(name: str, path: str) -> None:
    target, folder = TARGETS[name], Folder(Path(path))
    inputs, table = list(folder.corpus.iterdir()), folder.path / "coverage.txt"
    logging.disable()
    coverage = Coverage(data_file=None, branch=True, include=list(map(str, target.source_files())))
    with coverage.collect():
        check = target.load().check
        for file in inputs:
            # A find is reported by the command.
            with suppress(Exception, TookTooLong):
                within_limits(check, file.read_bytes())
    with table.open("w") as file:
        percent = coverage.report(list(map(str, target.source_files())), show_missing=True, file=file)
    print(f"The corpus of {len(inputs):,} inputs covers {percent:.1f}% of lines and branches; see {table}")


if __name__ == "__main__":
    main(*sys.argv[1:])
