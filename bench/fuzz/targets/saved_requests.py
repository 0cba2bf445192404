"""`tokenpulse explain` gives a result or a clear error for any file, however it was saved, and prints no key."""

import base64
import gzip
import json
import lzma
import re
from argparse import Namespace
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from io import BytesIO, TextIOWrapper
from pathlib import Path

from bench.fuzz import exchanges
from bench.fuzz.oracles import random_for, require, require_sound_figures, saved
from proxy.cli import explain
from proxy.errors import CannotRun

SECRET = "Zq81mmT0aLw3rXv7Kc5d"
_AUTHORIZATION = re.compile(rb'(?<="Authorization": ")')
# The share of inputs that are also read in another wrapping, or as a dialect that is named.
VARIED_SHARE = 0.1
CALLS_A_SCENARIO = 3


def check(data: bytes) -> None:
    random = random_for(data)
    content = _AUTHORIZATION.sub(f"Bearer sk-{SECRET} ".encode(), data)
    dialect = random.choice(sorted(explain.DIALECTS_BY_NAME)) if random.random() < VARIED_SHARE else None
    as_json = random.random() < 0.5
    status, output = _explain(content, dialect, as_json)
    require(SECRET not in output, "no key is printed")
    if status is not None:
        require(output.replace("\n", "").isprintable(), "the output cannot move the cursor")
        if as_json:
            result = json.loads(output)
            require_sound_figures(result)
            require(status == result["broken"] == bool(result["findings"]), "the status says whether there is a fault")
        if random.random() < VARIED_SHARE:
            other = random.choice(_other_savings(content))
            require(_explain(other, dialect, as_json) == (status, output), "another way of saving gives the same")


def _explain(content: bytes, dialect: str | None, as_json: bool) -> tuple[int | None, str]:
    """The status and the output, or None and the refusal."""
    with saved(content) as path, redirect_stdout(TextIOWrapper(BytesIO(), "utf-8")) as output:
        try:
            status = explain.run(Namespace(files=[path], dialect=dialect, json=as_json))
        except CannotRun as error:
            require(path in str(error), "a refusal names the file")
            return None, str(error)
        output.seek(0)
        return status, output.read().replace(path, "FILE")


def _other_savings(content: bytes) -> list[bytes]:
    savings = [content]
    with suppress(UnicodeError):
        if json.detect_encoding(content) == "utf-8":
            text = content.decode()
            savings = [gzip.compress(content), BOM_UTF8 + content, text.encode("utf-16")]
            savings.append(content.replace(b"\n", b"\r\n"))
    return savings


def seeds(data_folder: Path) -> Iterator[bytes]:
    for calls in exchanges.simulated():
        yield b"\n".join(call.body for call in calls)
        bodies = [json.loads(exchanges.shortened(call.body)) for call in calls[:2]]
        yield from (
            text.encode() for text in _wrappings(f"https://{exchanges.host_for(calls[0].path)}{calls[0].path}", bodies)
        )
    for call in exchanges.single_calls(data_folder):
        line = b'{"url": %b, "body": %b}\n' % (json.dumps(call.path).encode(), call.body or b"null")
        yield line * 2
    for file in sorted(data_folder.glob("frameworks/*.jsonl.xz")):
        lines = lzma.decompress(file.read_bytes()).splitlines()
        yield exchanges.shortened(b"\n".join(lines[:CALLS_A_SCENARIO]))


def _wrappings(url: str, bodies: list[dict]) -> Iterator[str]:
    def lines(entries: Iterator[object]) -> str:
        return "\n".join(map(json.dumps, entries))

    def in_har(body: dict) -> dict:
        data = {"mimeType": "application/json", "text": json.dumps(body)}
        return {"request": {"method": "POST", "url": url, "headers": [{"name": "a", "value": "b"}], "postData": data}}

    def in_base64(body: dict) -> str:
        return base64.b64encode(gzip.compress(json.dumps(body).encode(), mtime=0)).decode()

    headers = {"Authorization": "", "anthropic-beta": "a,b", "host": "api.example.com"}
    yield json.dumps(bodies, indent=1)
    yield json.dumps({"log": {"entries": [in_har(body) for body in bodies]}})
    yield lines({"url": url, "headers": headers, "route": "a", "body": body} for body in bodies)
    yield lines({"modelId": "claude", "input": {"inputBodyJson": body}} for body in bodies)
    yield lines({"body_base64": in_base64(body)} for body in bodies)
    yield lines(body.get("messages") for body in bodies)
    yield "\n".join(f"10:41 INFO sent {json.dumps(body)} in 2 s" for body in bodies)
    yield "\n".join(f"DEBUG Request options: { ({'method': 'post', 'url': url, 'json_data': b}) }" for b in bodies)
    # Python reads double quotes too, and with them the mutations of JSON reach these lines.
    spelt = (json.dumps(body).replace("true", "True").replace("false", "False") for body in bodies)
    yield "\n".join(f"Request options: {{'url': '{url}', 'json_data': {body}}}" for body in spelt)
