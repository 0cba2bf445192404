"""Calls that seeds are made of: the simulator's, and real ones where their recordings are at hand."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

from bench.fuzz import rare_apis
from proxy.simulator import workloads
from proxy.simulator.profile import Profile
from proxy.simulator.provider import Provider

WORKLOADS = (workloads.support_chat, workloads.order_agent, workloads.claim_analysis, workloads.note_summaries)
CALLS_A_WORKLOAD = 3
# Short inputs run faster, and a mutation is likelier to hit what matters in them.
_LONG_STRING = re.compile(rb'("[^"\\]{60})[^"\\]{60,}')
EVENTS_AT_EACH_END = 5
# Some rules and prices go by the host. These are only names in the inputs: nothing is sent anywhere.
HOSTS = {"/messages": "api.anthropic.com", "/responses": "api.openai.com", "/completions": "api.openai.com"}


@dataclass(frozen=True, slots=True)
class Exchange:
    method: str
    path: str
    body: bytes
    status: int
    media_type: str
    answer: bytes


def simulated() -> list[list[Exchange]]:
    """Each application's first calls. Their prompts are long enough to be cached."""
    return [list(_calls_of(workload)) for workload in WORKLOADS]


def _calls_of(workload: workloads.Workload) -> Iterator[Exchange]:
    provider = Provider(Profile())
    for minute, request in enumerate(islice(workload(Random(0)), CALLS_A_WORKLOAD)):
        answer = provider.answer(request.path, request.headers, request.body, now=60.0 * minute)
        content = _abridged(answer.body)
        yield Exchange("POST", request.path, request.body, answer.status, _media_type(answer.headers), content)


def single_calls(data_folder: Path) -> list[Exchange]:
    """Short calls in many dialects."""
    return [*_of_rare_apis(), *_recorded(data_folder)]


def _of_rare_apis() -> Iterator[Exchange]:
    for method, path, request, answer in rare_apis.CALLS:
        if isinstance(answer, list):
            media_type, content = "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in answer)
        else:
            media_type, content = "application/json", json.dumps(answer)
        yield Exchange(method, path, json.dumps(request).encode(), 200, media_type, content.encode())


def _recorded(data_folder: Path) -> Iterator[Exchange]:
    for file in sorted(data_folder.glob("recorded/*/*.json")):
        if file.parent.name != "sequences":
            recording = json.loads(file.read_bytes())
            request, response = recording["request"], recording["response"]
            body, media_type = shortened(_body_of(request)), _media_type(response["headers"])
            answer = _body_of(response) if "body_base64" in response else _abridged(shortened(_body_of(response)))
            yield Exchange(request["method"], request["path"], body, response["status"], media_type, answer)


def host_for(path: str) -> str:
    return next((host for ending, host in HOSTS.items() if path.endswith(ending)), "api.example.com")


def shortened(document: bytes) -> bytes:
    """With the long runs of its strings cut."""
    return _LONG_STRING.sub(lambda found: found[1].decode(errors="ignore").encode(), document)


def _abridged(stream: bytes) -> bytes:
    events = stream.split(b"\n\n")
    del events[EVENTS_AT_EACH_END:-EVENTS_AT_EACH_END]
    return b"\n\n".join(events)


def _body_of(message: dict) -> bytes:
    return base64.b64decode(message["body_base64"]) if "body_base64" in message else (message["body"] or "").encode()


def _media_type(headers: dict[str, str]) -> str:
    return next((value for name, value in dict(headers).items() if name.lower() == "content-type"), "")
