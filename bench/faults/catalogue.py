"""The kinds of call. A script depends only on the variant, the seed and the call's number."""

from random import Random

from bench.faults import bodies
from bench.faults.egress import EGRESS_FAULTS
from bench.faults.mix import OF_A_WHOLE_CONNECTION, kind_of
from bench.faults.prompts import Prompt, prompt
from bench.faults.script import Ending, Script, name_of
from bench.faults.settings import ALONE, FLEET, MAIN, RACING, STALE
from bench.faults.variants import Variant

_STREAMED_OR_NOT = ("compressed", "upstream_breaks", "connection_breaks", "upstream_stalls", "answer_bomb", "goaway")
_NEVER_STREAMED = ("unstreamed", "large", "slow_reader", "stuck_reader", "early_refusal", "upstream_refuses")
# These need no word between the client and the upstream, which a replica's process could not get.
_ALSO_TO_REPLICAS = ("streamed", "unstreamed", "large", "garbage_events", "upstream_breaks", "leaves_mid_stream")
_REPLICAS_SHARE = 0.7
_COMPRESSED_ANSWERS = ("compressed", "answer_bomb", "garbage_coding")
_NEVER_ASKED_FOR_USAGE = (*_COMPRESSED_ANSWERS, "request_bomb", "garbage_request_body")
_STREAMED_SHARE = 0.6
# The other answers are written at once, since each write costs both ends more than a whole event does.
_PACED_SHARE = 0.1
_GAPS_SECONDS = (0.005, 0.02)
_REFUSALS = (400, 429, 500, 503)
_CHUNKED_UPLOAD_SHARE = 0.3
# Past the socket buffers and HTTP/2's first window, so that the upload is still under way when the upstream acts.
_LARGEST_PROMPT_BYTES = {"large": 1_000_000, "upstream_drops_upload": 1_000_000, "early_refusal": 8_000_000}
# The stuck reader's answer must be more than the kernel's buffers can take.
_ANSWER_BYTES = {"large": 2_000_000, "slow_reader": 6_000_000, "stuck_reader": 12_000_000}
_USUAL_ANSWER_BYTES = 2000
_LAST_CHUNK = b"0\r\n\r\n"
_BREAKS: tuple[Ending, ...] = ("close", "reset", "half_close")
_BAD_HEADS = (b"\x00\xff junk\r\n\r\n", b"HTTP/1.1 abc\r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: x\r\n\r\n")


def draw(variant: Variant, seed: int, number: int) -> Script:
    random = Random(f"{seed}/{number}")
    kind = kind_of(variant, number, random)
    script = Script(name_of(number), kind, _route(kind, variant, random), b"", b"")
    streamed = random.random() < _STREAMED_SHARE if kind in _STREAMED_OR_NOT else kind not in _NEVER_STREAMED
    question_size = random.randint(200, _LARGEST_PROMPT_BYTES[kind]) if kind in _LARGEST_PROMPT_BYTES else None
    asked = prompt(seed, number, random, question_size)
    head_size = _write_request(script, random, asked, streamed)
    _write_answer(script, random, asked, streamed)
    _plant_upstream_fault(script, random, streamed, variant.http2)
    _plant_client_fault(script, random, head_size)
    if variant.add_usage:
        _expect_usage_to_be_added(script, streamed)
    if not (script.gap_seconds or script.goaway) and script.answer_wire:
        script.answer_wire = [b"".join(script.answer_wire)]
    return script


def _expect_usage_to_be_added(script: Script, streamed: bool) -> None:
    if streamed and script.kind not in _NEVER_ASKED_FOR_USAGE:
        script.request_body = bodies.asking_for_usage(script.request_body)
        script.answer_body = bodies.without_usage(script.answer_body)
    if script.kind == "leaves_upload":
        # The other endings wait for the head to reach the upstream, and it is held with the body.
        script.client_ending = "close"


def _route(kind: str, variant: Variant, random: Random) -> str:
    if kind in EGRESS_FAULTS:
        return kind
    if variant.http2 and kind in OF_A_WHOLE_CONNECTION:
        return ALONE
    if variant.replicas and kind in _ALSO_TO_REPLICAS and random.random() < _REPLICAS_SHARE:
        return FLEET
    return {"stale": STALE, "stale_racing": RACING}.get(kind, MAIN)


def _chunks(pieces: list[bytes]) -> list[bytes]:
    return [*(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces), _LAST_CHUNK]


def _write_request(script: Script, random: Random, asked: Prompt, streamed: bool) -> int:
    kind = script.kind
    body = bodies.request(asked, streamed)
    head = f"POST /{script.route}/v1/chat/completions HTTP/1.1\r\nhost: proxy\r\ncontent-type: application/json\r\n"
    head += f"x-tokenpulse-session: {script.name}\r\nx-call: {script.name}\r\n"
    if kind in _COMPRESSED_ANSWERS:
        # A stream that is compressed against the proxy's wish would switch add_usage off for the rest of the run.
        head += "cache-control: no-transform\r\n"
    if kind in ("compressed", "request_bomb"):
        coding = random.choice(bodies.CODINGS)
        body = bodies.bomb(coding) if kind == "request_bomb" else bodies.compress(coding, body)
        head += f"content-encoding: {coding}\r\n"
    elif kind == "garbage_request_body":
        body = random.choice((random.randbytes(500), body[:-9], b"[" * 5000, b'{"model": [], "messages": 7}'))
    chunked = kind == "garbage_request_chunk" or random.random() < _CHUNKED_UPLOAD_SHARE
    head += "transfer-encoding: chunked\r\n\r\n" if chunked else f"content-length: {len(body)}\r\n\r\n"
    script.request_body = body
    script.request_wire = head.encode() + (b"".join(_chunks([body[:9], body[9:]])) if chunked else body)
    return len(head)


def _write_answer(script: Script, random: Random, asked: Prompt, streamed: bool) -> None:
    kind = script.kind
    size = _ANSWER_BYTES.get(kind, _USUAL_ANSWER_BYTES)
    pieces = bodies.events(random, asked) if streamed else [bodies.completion(random, asked, size)]
    head = f"HTTP/1.1 200 OK\r\ncontent-type: {'text/event-stream' if streamed else 'application/json'}\r\n"
    if kind in _COMPRESSED_ANSWERS:
        coding = random.choice(bodies.CODINGS)
        packed = bodies.bomb(coding) if kind == "answer_bomb" else bodies.compress(coding, b"".join(pieces))
        pieces = [packed[:20], random.randbytes(200) if kind == "garbage_coding" else packed[20:]]
        head += f"content-encoding: {coding}\r\n"
    elif kind == "early_refusal":
        pieces, script.status = [bodies.refusal(random)], 429
        head = "HTTP/1.1 429 Too Many Requests\r\ncontent-type: application/json\r\nconnection: close\r\n"
    elif kind == "upstream_refuses":
        pieces, script.status = [bodies.refusal(random)], random.choice(_REFUSALS)
        head = f"HTTP/1.1 {script.status} No\r\ncontent-type: application/json\r\n"
    elif kind == "garbage_events":
        for _ in range(3):
            pieces.insert(random.randrange(len(pieces)), bodies.bad_event(random))
    script.answer_body = b"".join(pieces)
    head += "transfer-encoding: chunked\r\n\r\n" if streamed else f"content-length: {len(script.answer_body)}\r\n\r\n"
    script.answer_wire = [head.encode(), *(_chunks(pieces) if streamed else pieces)]
    script.gap_seconds = random.choice(_GAPS_SECONDS) if random.random() < _PACED_SHARE else 0


def _fails(script: Script, *outcomes: str) -> None:
    script.must_succeed, script.outcomes = False, frozenset(outcomes)


def _break_answer(script: Script, wire: list[bytes], ending: Ending, *outcomes: str) -> None:
    script.answer_wire, script.upstream_ending, script.answer_broken = wire, ending, True
    _fails(script, *outcomes)


def _plant_upstream_fault(script: Script, random: Random, streamed: bool, http2: bool) -> None:
    head = script.answer_wire[0]
    # Among other calls on an HTTP/2 connection, the one way to break a single call is to reset its stream.
    only_resets = http2 and script.route == MAIN
    match script.kind:
        case "upstream_breaks" | "connection_breaks" | "upstream_stalls":
            wire = b"".join(script.answer_wire)
            anywhere = random.randrange(len(wire))
            cut = random.choice((0, random.randrange(len(head)), len(head), len(wire) - 1, *[anywhere] * 4))
            breaking: Ending = "reset" if only_resets else random.choice(_BREAKS)
            ending: Ending = "stall" if script.kind == "upstream_stalls" else breaking
            outcomes = ["timeout" if ending == "stall" else "unreachable" if cut < len(head) else "incomplete"]
            if ending == "reset":
                # A reset can discard what was sent before it.
                outcomes.append("unreachable")
            if streamed and b"[DONE]" in wire[:cut]:
                outcomes.append("ok")
            _break_answer(script, [wire[:cut]], ending, *outcomes)
            script.upstream_ending_delay = random.choice((0, 0.02))
        case "upstream_drops_upload":
            script.upstream_reads_body = False
            _break_answer(script, [], "reset" if only_resets else random.choice(("close", "reset")), "unreachable")
        case "early_refusal":
            script.upstream_reads_body, script.outcomes = False, frozenset({"http_error"})
            script.upstream_ending = random.choice(("close", "stall"))
            # A close with the upload unread is a reset, which must not overtake the refusal.
            script.upstream_ending_delay = 0.05
        case "upstream_refuses":
            script.outcomes = frozenset({"http_error"})
        case "goaway":
            script.goaway = random.randrange(len(script.answer_wire)), random.choice(("at_once", "warned"))
        case "goaway_crosses":
            # It may be sent again, though only while the proxy still has the whole body.
            script.turned_away_once = True
            _fails(script, "ok", "unreachable")
        case "egress_refuses" | "egress_closes":
            _break_answer(script, [], "stall", "unreachable")
        case "egress_is_mute":
            _break_answer(script, [], "stall", "timeout")
        case "garbage_answer_head":
            _break_answer(script, [random.choice(_BAD_HEADS)], "stall", "unreachable")
        case "garbage_answer_chunk":
            _break_answer(script, [*script.answer_wire[:3], b"zz\r\n\r\n"], "stall", "incomplete", "unreachable")
        case "garbage_events" | "garbage_coding" | "answer_bomb":
            script.outcomes = frozenset({"ok", "incomplete"})
            if script.kind != "answer_bomb" and not script.answer_body.startswith(b"data:"):
                # An answer that opens with random bytes may open as a gateway's error page does.
                script.outcomes |= {"stream_error"}
        case "stale":
            script.upstream_ending, script.upstream_ending_delay = random.choice(_BREAKS), 0.1
        case "stale_racing":
            script.upstream_ending = random.choice(("close", "half_close"))
            script.upstream_ending_delay = random.choice((0, 0.05, 0.3))
            _fails(script, "ok", "unreachable")


def _plant_client_fault(script: Script, random: Random, head_size: int) -> None:
    wire = script.request_wire
    partial = wire[: random.randrange(head_size, len(wire) - len(_LAST_CHUNK))]
    match script.kind:
        case "slow_reader":
            script.client_reads = "slowly"
        case "stuck_reader":
            script.client_reads = "stuck"
            _fails(script, "client_closed")
        case "leaves_upload":
            script.request_wire, script.request_broken = partial, True
            script.client_reads, script.client_ending = "nothing", random.choice(_BREAKS)
            _fails(script, "client_closed")
        case "leaves_before_headers":
            script.client_reads, script.client_ending = "nothing", random.choice(_BREAKS)
            _break_answer(script, [], "stall", "client_closed")
        case "leaves_mid_stream":
            script.client_reads, script.client_ending = "a_little", random.choice(_BREAKS)
            _break_answer(script, script.answer_wire[:-4], "stall", "client_closed")
        case "client_half_closes":
            script.client_ending = "half_close"
            _fails(script, "client_closed", "ok")
        case "upload_stalls":
            script.request_wire, script.request_broken = partial, True
            _fails(script, "refused")
        case "garbage_request_head":
            bad = (b"\x00" + random.randbytes(200), wire.replace(b"host:", b"ho st\x00:", 1))
            script.request_wire, script.request_broken = random.choice(bad), True
            _fails(script)
        case "garbage_request_chunk":
            script.request_wire, script.request_broken = wire[: -len(_LAST_CHUNK)] + b"zz\r\n\r\n", True
            _fails(script, "client_closed", "refused")
