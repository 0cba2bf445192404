"""Any file is a trace that can be played, written and read again, or gets a clear error."""

import gzip
import json
import math
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import orjson

from bench.fuzz import exchanges
from bench.fuzz.oracles import random_for, require, saved
from proxy.cache.comparing.memory import Memory
from proxy.cache.diagnoser import Diagnoser
from proxy.cache.judging.rules import Rules
from proxy.diagnose.selection import Selection
from proxy.errors import CannotRun
from proxy.pipeline.finished import FinishedCall, record_finished
from proxy.replay.schedule import Limits, Schedule
from proxy.replay.trace.calls import Trace
from proxy.replay.trace.limits import MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS
from proxy.replay.trace.reading import read_trace
from proxy.replay.trace.writing import lines_for

# A line of fifty bytes may stand for a prompt of 600,000 blocks, so a larger trace is written in larger blocks.
MAX_BLOCKS_WRITTEN = 5000
BLOCK_TOKENS = (16, 100, 512, 65536)
TRIAL = Limits(seconds=60, calls=1000)
SELECTIONS = (Selection(route="route"), Selection(model="sim"), Selection(since=1e9))
# The share of inputs that are also filtered, and that are also read in another wrapping.
VARIED_SHARE = 0.1
LINES_A_SEED = 6
STARTED_AT = 1_800_000_000.0


def check(data: bytes) -> None:
    random = random_for(data)
    if random.random() < VARIED_SHARE:
        _read(data, random.choice(SELECTIONS))
    if (trace := _read(data)) is None:
        return
    _check_calls(trace)
    stretch = Schedule(trace, TRIAL).stretch(random.choice((0.1, 1, 50)), least_seconds=10, least_calls=20)
    require(0 < stretch.calls <= TRIAL.calls and 0 < stretch.calls_per_second < math.inf, "a trial has a rate")
    sizes = [size for size in BLOCK_TOKENS if sum(trace.input_tokens) <= size * MAX_BLOCKS_WRITTEN]
    if sizes:
        again = _read(b"".join(lines_for(trace, random.choice(sizes))))
        require(again is not None, "a trace that we wrote can be read")
        require(_sizes(again) == _sizes(trace), "a trace that we wrote has the same sizes and sharing")
        drift = max(abs(before - after) for before, after in zip(trace.starts, again.starts, strict=True))
        require(drift < 0.001, "a trace that we wrote has the same times")
    if random.random() < VARIED_SHARE and data.isascii():
        other = _read(random.choice((gzip.compress(data), BOM_UTF8 + data)))
        require(other is not None and list(other) == list(trace), "another way of saving gives the same")


def _read(content: bytes, *selection: Selection) -> Trace | None:
    with saved(content) as path:
        try:
            return read_trace(path, *selection)
        except CannotRun as error:
            require(path in str(error), "a refusal names the file")
            return None


def _check_calls(trace: Trace) -> None:
    starts = trace.starts
    require(starts[0] == 0 and all(a <= b < math.inf for a, b in pairwise(starts)), "calls are in order from zero")
    for number, call in enumerate(trace):
        require(0 < call.input_tokens <= MAX_INPUT_TOKENS, "a call's input is within the limits")
        require(0 < call.output_tokens <= MAX_OUTPUT_TOKENS, "a call's output is within the limits")
        require(sum(block.tokens for block in call.blocks) == call.input_tokens, "blocks add up to the prompt")
        earlier = sum(block.tokens for block in call.blocks if block.id < number)
        require(earlier == call.shared_tokens, "what is shared comes from earlier calls")


def _sizes(trace: Trace) -> tuple:
    return trace.input_tokens, trace.output_tokens, trace.shared_tokens


def seeds(data_folder: Path) -> Iterator[bytes]:
    for calls in exchanges.simulated():
        records = _records_of(calls)
        log = b"".join(orjson.dumps(record) + b"\n" for record in records)
        yield from (log, orjson.dumps({"calls": records}), orjson.dumps(records, option=orjson.OPT_INDENT_2))
        for block_tokens in (100, 512):
            lines = list(lines_for(_read(log), block_tokens))
            yield from (b"".join(lines), json.dumps([json.loads(line) for line in lines]).encode())
    yield b"TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 18:17:03.5,4808,10\n2023-11-16T18:17:05Z,1e3,8\n"
    yield b'A title\r\nseconds;input tokens;output tokens\r\n0,5;"4 808";10,0\r\n2;180;0\r\n'
    yield b'milliseconds,prompt_tokens,completion_tokens,note\n5,"4,808",10,"two\nlines"\n9,0,3,\n'
    for file in sorted((*data_folder.glob("traces/*.gz"), *data_folder.glob("logs/*.gz"))):
        with gzip.open(file) as lines:
            yield b"".join(islice(lines, LINES_A_SEED))


def _records_of(calls: list[exchanges.Exchange]) -> list:
    finished = (
        FinishedCall(
            call.path,
            call.body,
            call.status,
            {"content-type": call.media_type},
            [(0.5, 0.0, call.answer)],
            started_at=STARTED_AT + number,
        )
        for number, call in enumerate(calls)
    )
    return record_finished(finished, Diagnoser(b"key", Rules(), Memory(2**20, started_at=0)))
