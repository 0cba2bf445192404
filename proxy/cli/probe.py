"""Find the hop that buffers a stream on its way to the client. Exits 1 if one does."""

import asyncio
import json
import math
import re
import sys
from argparse import Namespace
from contextlib import nullcontext

from proxy.cli.colour import takes_colour
from proxy.errors import CannotRun
from proxy.observe.request import MAX_REQUEST_BYTES
from proxy.probe.capture import tls_trusting
from proxy.probe.drawing import draw
from proxy.probe.findings import as_json, first_buffering
from proxy.probe.prober import OwnRequest, Prober
from proxy.probe.target import parse_target

HEADER = re.compile(r"([-\w!#$%&'*+.^`|~]+):([\t -~]*)", re.ASCII)


def run(options: Namespace) -> int:
    if not 0 < options.timeout < math.inf:
        raise CannotRun("--timeout must be a number of seconds above zero")
    targets = [parse_target(text, position) for position, text in enumerate(options.urls, start=1)]
    prober = Prober(
        dialect=options.dialect or "openai-chat",
        headers=dict(map(_header, options.header)),
        tls=tls_trusting(options.ca_file),
        timeout_seconds=options.timeout,
        request=None if options.request is None else _read_request(options.request),
    )
    hops = asyncio.run(prober.probe(targets))
    colour = takes_colour(sys.stdout)
    print(json.dumps(as_json(hops), indent=2) if options.json else draw(hops, colour))
    return int(first_buffering(hops) is not None)


def _header(text: str) -> tuple[str, str]:
    match = HEADER.fullmatch(text)
    if match is None:
        raise CannotRun("--header takes 'Name: value', in printable ASCII")
    name = match[1].lower()
    if name in ("content-length", "transfer-encoding"):
        raise CannotRun(f"--header cannot set {name}; the probe frames its own request")
    return name, match[2].strip()


def _read_request(path: str) -> OwnRequest:
    name = "standard input" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            body = file.read(MAX_REQUEST_BYTES + 1)
        if len(body) > MAX_REQUEST_BYTES:
            raise CannotRun(f"{name} is larger than {MAX_REQUEST_BYTES >> 20} MB, the most that a probe sends")
        parsed = json.loads(body)
    except OSError as error:
        raise CannotRun(f"cannot read {name} ({error.strerror})") from None
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise CannotRun(f"{name} is not a JSON object; it should hold one request body")
    return OwnRequest(body, parsed)
