"""Write the calls as a text-free trace in Mooncake's format, on standard output."""

import sys
from argparse import Namespace

from proxy.cli.filters import selection_of
from proxy.cli.streams import discard_output
from proxy.errors import CannotRun, printable
from proxy.replay.trace.calls import Trace
from proxy.replay.trace.reading import read_trace
from proxy.replay.trace.writing import lines_for


def run(options: Namespace) -> int:
    trace = read_trace(options.source, selection_of(options))
    try:
        sys.stdout.buffer.writelines(lines_for(trace, options.block_tokens))
        sys.stdout.buffer.flush()
    except OSError as error:
        discard_output(sys.stdout)
        if isinstance(error, BrokenPipeError):
            return 0
        raise CannotRun(f"cannot write the trace ({error.strerror})") from None
    for note in (*trace.notes, _summary(trace, options.block_tokens)):
        print(printable(note), file=sys.stderr)
    return 0


def _summary(trace: Trace, block_tokens: int) -> str:
    tokens = sum(trace.input_tokens)
    in_blocks = sum(
        shared if shared == size == trace.input_tokens[follows] else shared - shared % block_tokens
        for shared, size, follows in zip(trace.shared_tokens, trace.input_tokens, trace.follows, strict=True)
    )
    return (
        f"Calls traced: {len(trace):,}, over {trace.starts[-1]:,.1f} s. Input tokens that repeat an earlier prefix: "
        f"{sum(trace.shared_tokens) / tokens:.1%} ({in_blocks / tokens:.1%} in blocks of {block_tokens})"
    )
