"""Time and peak memory of `tokenpulse report` on a long log, beside a plain read of the same file."""

import resource
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter, sleep

import orjson
import psutil

from bench.common.machine import describe_machine
from proxy.model import Buffering, Cache, Call, Cause, Cost, Gaps, Layout, Outcome, Part, Timing, Usage

START = 1_800_000_000.0
MODELS = ("gpt-4o", "gpt-4o-mini", "claude-sonnet-4-6", "llama-3.3-70b")
SPANS = 48
PLAIN_READ = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
SAMPLE_SECONDS = 0.1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--routes", type=int, default=12)


def run(arguments: Namespace) -> int:
    with TemporaryDirectory() as directory:
        log = Path(directory, "calls.jsonl")
        print(f"Writing {arguments.calls:,} records", file=sys.stderr)
        with log.open("wb") as file:
            file.writelines(orjson.dumps(call) + b"\n" for call in calls(arguments.calls, arguments.routes))
        _, plain = _measure("-c", PLAIN_READ, str(log))
        output, reported = _measure("-m", "proxy", "report", str(log), "--json")
        report = orjson.loads(output)
        print(describe_machine().partition(";")[0])
        print(f"{report['calls']:,} calls in {len(report['groups'])} groups, {log.stat().st_size / 1e6:,.0f} MB")
    print(f"orjson alone       {plain}\ntokenpulse report  {reported}")
    return int(report["calls"] != arguments.calls)


def _measure(*command: str) -> tuple[bytes, str]:
    """CPU and memory are those of all its processes together."""
    started, before, peak = perf_counter(), _children_cpu_seconds(), 0
    with TemporaryFile() as output, subprocess.Popen([sys.executable, *command], stdout=output) as child:
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                first = psutil.Process(child.pid)
                peak = max(peak, sum(each.memory_info().rss for each in (first, *first.children())))
            sleep(SAMPLE_SECONDS)
        seconds, cpu_seconds = perf_counter() - started, _children_cpu_seconds() - before
        output.seek(0)
        return output.read(), f"{seconds:6.1f} s  {cpu_seconds:6.1f} s of CPU  {peak / 1e6:5.0f} MB at peak"


def _children_cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def calls(count: int, routes: int = 1, models: int = len(MODELS), seed: int = 0, slower: float = 1.0) -> Iterator[Call]:
    """Around 0.4 s of queue, 1.1 s of prefill for 6,000 tokens, and 400 tokens at 12 ms. Sessions have eight calls."""
    random, call_id = Random(seed), None
    for index in range(count):
        session, turn = divmod(index, 8)
        previous, call_id = call_id if turn else None, f"{random.getrandbits(96):024x}"
        model = MODELS[session // routes % models]
        about = {
            "id": call_id,
            "started_at": datetime.fromtimestamp(START + session * 2 + turn * 9, UTC).isoformat(),
            "route": f"route-{session % routes}",
            "model": model,
            "served_model": f"{model}-2026-08-06",
            "session": f"session-{session}",
            "run": f"session-{session}",
            "continues": previous,
            "prompt_kind": f"{session % routes:024x}",
            "max_output_tokens": 4096,
            "dialect": "openai-chat",
            "generation": True,
            "streamed": True,
            "stream_requested": True,
            "in_flight": random.randint(1, 16),
            "attempt": 1,
            "provider_request_id": f"req_{random.getrandbits(128):032x}",
        }
        if random.random() < 0.02:
            yield Call(**about, status=429, outcome=Outcome.HTTP_ERROR, timing=Timing(duration_seconds=0.08))
        else:
            yield Call(**about, status=200, **answer(random, slower, previous))


def answer(random: Random, slower: float, follows: str | None = None) -> dict:
    uncached, output = int(6000 * random.lognormvariate(0, 0.3)), 2 + int(400 * random.lognormvariate(0, 0.3))
    hit = random.random() < 0.6
    first = round(slower * (0.4 * random.lognormvariate(0, 0.2) + uncached * 1.1 / 6000), 6)
    per_token = round(slower * 0.012 * random.lognormvariate(0, 0.05), 6)
    last = round(first + per_token * (output - 1), 6)
    edges = [int((first + (last - first) * span / SPANS) * 1e4) / 1e4 for span in range(SPANS + 1)]
    cached = 2048 * hit
    compared = {
        "repeat": False,
        "cached_tokens": cached,
        "follows": follows,
        "shared_tokens": cached if follows else None,
        "estimated_layout": Layout(
            ((Part.TOOLS, 600), (Part.INSTRUCTIONS, 400), (Part.MESSAGES, uncached + cached - 1000))
        ),
    }
    return {
        "stalled": False,
        "timing": Timing(
            upload_seconds=0.001,
            connect_seconds=0.0,
            headers_seconds=0.05,
            first_token_seconds=first,
            first_text_seconds=first,
            last_token_seconds=last,
            per_output_token_seconds=per_token,
            longest_gap_seconds=4 * per_token,
            tool_wait_seconds=0.0,
            duration_seconds=last,
        ),
        "usage": Usage(uncached + cached, cached, None, output, 0),
        "buffering": Buffering("streamed", events=output, bursts=output, largest_burst_share=0.01),
        "cache": Cache("hit", **compared) if hit else Cache("cold", Cause.FIRST_SEEN, **compared),
        "cost": Cost(round((uncached * 2.5 + cached * 1.25 + output * 10) / 1e6, 9)),
        "gaps": Gaps(output - 1, round(last - first, 6), {"0.01": output // 4, "0.025": output - 1 - output // 4}),
        "timeline": tuple((edges[span], edges[span + 1], output // SPANS) for span in range(SPANS)),
    }
