"""However two requests were saved, `explain` finds the same fault in them."""

import base64
import gzip
import io
import json
import lzma

import pytest

from proxy.cli import main
from proxy.cli.explain import files, prompts, wrappers
from tests.support.caching import chat, prose

KEY = "sk-proj-Zq81mmT0aLw3rXv7Kc5d"
URL = f"https://user:{KEY}@api.openai.com/v1/chat/completions?key={KEY}"
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
BODIES = [chat(f"It is 10:0{minute}. {prose('rules')}") for minute in (1, 2)]
FOUND = ("volatile_value", "messages[0].content", 6)


@pytest.fixture
def explain(tmp_path, capsys):
    def run(content, *flags):
        path = tmp_path / "saved"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["explain", str(path), *flags])
        printed = capsys.readouterr()
        assert KEY not in printed.out + printed.err
        return status, json.loads(printed.out) if flags else (printed.out + printed.err).replace(str(path), "saved")

    return run


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def in_base64(body, pack=bytes):
    return base64.b64encode(pack(json.dumps(body).encode())).decode()


def har_entry(body, url=URL, method="POST"):
    headers = [{"name": name, "value": value} for name, value in HEADERS.items()]
    data = {"mimeType": "application/json", "text": body if isinstance(body, str) else json.dumps(body)}
    return {"request": {"method": method, "url": url, "headers": headers, "postData": data}, "response": {}}


WRAPPERS = {
    "bare": lambda body: body,
    "beside headers": lambda body: {"headers": HEADERS, "body": body},
    "request": lambda body: {"request": {"url": URL, "json": body}, "response": {"body": "{"}},
    "data": lambda body: {"url": URL, "data": json.dumps(body)},
    "a string": json.dumps,
    "base64": lambda body: {"body": in_base64(body), "isBase64Encoded": True},
    "gzip in base64": lambda body: {"body_base64": in_base64(body, gzip.compress)},
    "OpenAI's batch": lambda body: {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body},
    "Anthropic's batch": lambda body: {"custom_id": "a", "params": body},
    "LiteLLM": lambda body: {"messages": "redacted", "proxy_server_request": {"url": URL, "body": body}},
    "Bedrock's log": lambda body: {"modelId": "m", "input": {"inputBodyJson": body}},
    "a gateway's own path": lambda body: {"path": "/llm/ask", "requestBody": body},
    "a cassette": lambda body: {"request": {"uri": URL, "headers": {"a": ["b"]}, "body": {"string": json.dumps(body)}}},
    "messages alone": lambda body: body["messages"],
}
FILES = {
    "an array": lambda: json.dumps(BODIES, indent=2),
    "one after another": lambda: "\n".join(json.dumps(body, indent=2) for body in BODIES),
    "gzip": lambda: gzip.compress(lines(BODIES).encode()),
    "xz": lambda: lzma.compress(lines(BODIES).encode()),
    "Windows": lambda: lines(BODIES).replace("\n", "\r\n\r\n").encode("utf-16"),
    "calls": lambda: json.dumps({"about": "a", "calls": [{"path": URL, "body": json.dumps(body)} for body in BODIES]}),
    "a log": lambda: "".join(f"[10:01] started {{x}}\n[10:01] sent {json.dumps(body)} ok\n" for body in BODIES),
    "an array in a fence": lambda: f"```json\n{json.dumps(BODIES)}\n```\n",
    "an indented log": lambda: "".join(f"INFO sent {json.dumps(body, indent=1)}\n" for body in BODIES),
    "an SDK's log": lambda: "".join(
        f"DEBUG Request options: {{'method': 'post', 'url': '/chat/completions', 'post_parser': <function f>, "
        f"'json_data': {body!r}}}\n"
        for body in BODIES
    ),
}


@pytest.mark.parametrize("name", [*WRAPPERS, *FILES])
def test_the_fault_is_found_however_it_was_saved(explain, name):
    status, result = explain(FILES[name]() if name in FILES else lines(map(WRAPPERS[name], BODIES)), "--json")
    assert (status, (result["cause"], result["where"], result["offset"]), result["skipped"]) == (1, FOUND, [])


def test_standard_input_is_read(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(lines(BODIES).encode()))))
    assert (main(["explain", "-"]), "volatile_value" in capsys.readouterr().out) == (1, True)


def test_an_excerpt_is_escaped_where_the_terminal_cannot_show_it(explain, monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", terminal)
    explain(lines(chat(f"Café {number}. {prose('rules')}") for number in (1, 2)))
    assert rb"Caf\xe9 2" in terminal.buffer.getvalue()


def test_what_is_no_call_to_a_model_in_a_har_file_is_skipped_and_counted(explain):
    others = [
        har_entry("", "https://example.com/", "GET"),
        har_entry("{broken", "https://example.com/track"),
        har_entry({"input": "a"}, "https://example.com/search"),
        har_entry({"model": "m", "input": "a"}, "https://api.openai.com/v1/embeddings"),
        har_entry(BODIES[0], "https://api.anthropic.com/v1/messages/count_tokens"),
    ]
    status, printed = explain(json.dumps({"log": {"entries": [*others, *map(har_entry, BODIES)]}}))
    assert (status, printed.startswith("The prefix breaks (volatile_value)")) == (1, True)
    assert printed.endswith("Skipped 5 entries that are no request to a model, starting with saved, entry 1.\n")


def test_the_path_names_the_api_and_the_model(explain):
    body = {"messages": [{"role": "user", "content": [{"text": prose("rules")}]}]}
    calls = [{"path": f"/model/amazon.nova-{size}/converse", "body": body} for size in ("lite", "pro")]
    _, result = explain(lines(calls), "--json")
    assert (result["dialect"], result["cause"], result["where"]) == ("bedrock", "settings_changed", "model")


def test_a_header_that_may_split_the_cache_gets_a_note(explain):
    status, printed = explain(lines({"headers": {"X-Session-Id": name}, "body": BODIES[0]} for name in ("a", KEY)))
    assert (status, "`x-session-id` differs" in printed) == (0, True)


@pytest.mark.parametrize(
    "bodies",
    [
        [chat(f"Use {KEY}{letter} to sign in. {prose('rules')}") for letter in "ab"],
        [BODIES[0] | {"cache_salt": salt} for salt in ("Zq81mm", "T0aLw3")],
    ],
)
def test_a_key_in_the_difference_itself_is_not_printed(explain, bodies):
    status, printed = explain(lines(bodies))
    assert (status, "Zq81" in printed, "Kc5d" in printed) == (1, False, False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lines(BODIES) + lines(BODIES)[:60], "saved, line 3: not valid JSON (Unterminated string"),
        (json.dumps([har_entry(BODIES[0]), har_entry('{"model": "m", "mess')]), "saved, entry 2: the request's body"),
        ('INFO start\nINFO {"messages": [{"role"\n', "in the value that begins on line 2"),
        ("x Request options: {'json_data': {'messages': [", "saved, line 1: the logged request is cut short"),
        ("name,age\nAnn,3\n", "saved is not valid JSON, nor a log"),
        (gzip.compress(lines(BODIES).encode())[:-40], "saved is compressed, but damaged"),
        (lines([{"url": "http://[", "body": BODIES[0]}]), "saved: its URL is not valid"),
        (lines([{"choices": [], "usage": {}}]), "saved is not a request body"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=range(9),
)
def test_bad_input_gets_one_line_with_its_place_and_cause(explain, content, words):
    status, printed = explain(content)
    assert (status, words in printed, printed.count("\n")) == (2, True, 1), printed


def test_a_file_past_a_limit_is_refused(explain, monkeypatch):
    assert "more than 50,000 entries" in explain(json.dumps({"calls": [0] * (wrappers.MAX_ENTRIES + 1)}))[1]
    monkeypatch.setattr(prompts, "MAX_REQUEST_BYTES", 1 << 20)
    assert "line 2 is larger than 1 MB" in explain(lines([BODIES[0], {"body": chat("a" * (2 << 20))}]))[1]
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1 << 20)
    assert "more than 1 MB" in explain(gzip.compress(b" " * (2 << 20)))[1]


def logged_by_sdk(field, value):
    body = f"{{'model': 'm', 'messages': [{{'role': 'user', 'content': 'Hi'}}], '{field}': {value}}}"
    return f"Request options: {{'url': '/v1/chat/completions', 'json_data': {body}}}\n"


@pytest.mark.parametrize("field", ["tool_choice", "user", "tools"])
@pytest.mark.parametrize("value", ["b'x'", "{1}", "1j", "...", "{(1,): 2}", "0x" + "f" * 4000], ids=range(6))
def test_a_logged_value_that_json_cannot_hold_is_refused(explain, field, value):
    status, printed = explain(logged_by_sdk(field, f"[{value}]") * 2)
    assert (status, "line 1: the logged request is cut short, or holds more than plain" in printed) == (2, True)


def test_a_logged_request_is_read_as_the_json_that_was_sent(explain):
    as_python, as_sent = "({1: 2, 'a': (3,)},)", "[{'1': 2, 'a': [3]}]"
    status, result = explain(logged_by_sdk("tools", as_python) + logged_by_sdk("tools", as_sent), "--json")
    assert (status, result["shared_tokens"]) == (0, result["requests"][0]["tokens"])


@pytest.mark.parametrize("field", ["tool_choice", "tools", "messages"])
def test_a_request_is_compared_or_refused_at_any_depth(explain, field):
    def pair(depth):
        return "".join(f'{{"prompt": "a", "{field}": {"[" * depth}{leaf}{"]" * depth}}}\n' for leaf in (1, 2))

    assert "nested too deeply" not in explain(pair(prompts.MAX_BODY_DEPTH - 1))[1]
    # The last are just shallow enough to be parsed, and too deep to be written again.
    for depth in (prompts.MAX_BODY_DEPTH, *range(900, 1000, 4)):
        status, printed = explain(pair(depth))
        assert (status, "nested too deeply" in printed) == (2, True)


def test_what_a_wrapper_says_is_not_multiplied_by_its_entries():
    wrapper = {"url": "/a" * 50_000 + "/v1/messages", "extra_json": {"a": 1}, "calls": BODIES}
    entries = list(wrappers.unwrap(wrapper, wrappers.Saved("saved")))
    assert [entry.body for entry in entries] == BODIES
    assert {(len(entry.path), entry.path[-12:]) for entry in entries} == {
        (wrappers.MAX_PATH_CHARACTERS, "/v1/messages")
    }
