"""Fuzzes one of our parsers, guided by coverage. Exits 1 if a find still fails. Needs `uv run --group fuzz`."""

import argparse
import logging
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir

from bench.common.arguments import positive
from bench.fuzz.folder import Folder, kind_of
from bench.fuzz.limits import MAX_INPUT_BYTES, TookTooLong, check_find
from bench.fuzz.targets import CHECKOUT, TARGETS, Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", choices=TARGETS)
    add("--seconds", type=positive(float), default=600, help="of CPU time, on top of earlier runs (default 600)")
    add("--seed", type=positive(int), default=1)
    add("--data", type=Path, default=CHECKOUT.parent / "shared", help="the folder that holds recorded/ and traces/")
    add("--folder", type=Path, default=Path(gettempdir(), "tokenpulse-fuzz"), help="for the corpus and the finds")
    add("--check", type=Path, metavar="FILE", help="only check this input, and show the traceback if it fails")


def run(arguments: argparse.Namespace) -> int:
    target = TARGETS[arguments.target]
    if arguments.check:
        check_find(target.load().check, arguments.check.read_bytes())
        return 0
    if not find_spec("atheris"):
        print("atheris is missing; use `uv run --group fuzz`, on Linux for x86-64", file=sys.stderr)
        return 2
    # The product's advice to an operator says nothing here.
    logging.disable()
    folder = Folder(arguments.folder.resolve() / arguments.target)
    for seed in target.load().seeds(arguments.data):
        if len(seed) <= MAX_INPUT_BYTES:
            folder.add_seed(seed)
    print(f"Fuzzing {arguments.target} in {folder.path}", flush=True)
    engine = ["-m", "bench.fuzz.engine", arguments.target, folder.path, arguments.seconds, arguments.seed]
    with folder.engine_log.open("w") as log:
        status = subprocess.call([sys.executable, *map(str, engine)], cwd=CHECKOUT, stdout=log, stderr=log)
    totals = folder.totals()
    print(f"All runs so far: {totals.executions:,} executions in {totals.cpu_seconds:,.0f} s of CPU time", flush=True)
    if status:
        print(f"The fuzzer ended early, with status {status}; see {folder.engine_log}")
        return 1
    subprocess.run([sys.executable, "-m", "bench.fuzz.reach", arguments.target, folder.path], cwd=CHECKOUT, check=True)
    return int(_report_finds(target, folder))


def _report_finds(target: Target, folder: Folder) -> bool:
    """Whether any still fails."""
    failing = False
    for file in folder.found():
        try:
            check_find(target.load().check, file.read_bytes())
            print(f"Passes now: {file}")
        except (Exception, TookTooLong) as error:
            failing = True
            print(f"FAILS: {file} ({kind_of(error)})")
    return failing
