"""One replica of the upstream, as a process that can be killed: `python -m bench.faults.replica VARIANT SEED PORT`.

It works out each call's script from the call's name, so it needs no word from the clients. Its journal and its
certificate are in the working directory.
"""

import asyncio
import sys
from pathlib import Path

from bench.common.certificates import Certificates
from bench.faults.catalogue import draw
from bench.faults.journal import Journal
from bench.faults.script import number_of
from bench.faults.upstream import Upstream
from bench.faults.variants import VARIANTS, Variant


async def serve(variant: Variant, seed: int, port: int) -> None:
    upstream = Upstream(lambda name: draw(variant, seed, number_of(name)), Journal(Path(f"replica-{port}.journal")))
    tls = Certificates(Path()).for_a_server(upstream.protocol) if variant.tls_upstream else None
    async with upstream.serving(tls, port):
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(serve(VARIANTS[sys.argv[1]], int(sys.argv[2]), int(sys.argv[3])))
