"""Traces in Mooncake's format and CSVs: written, read again, and damaged."""

import gzip
import json
from codecs import BOM_UTF8
from random import Random

import pytest

from proxy.cli.flags.trace import BLOCK_TOKENS_RANGE
from proxy.diagnose.selection import Selection
from proxy.errors import CannotRun
from proxy.model import Usage
from proxy.replay.schedule import Limits, Schedule
from proxy.replay.trace.calls import NO_CALL, Block, Trace
from proxy.replay.trace.limits import MAX_INPUT_TOKENS, OPENING_LINES
from proxy.replay.trace.reading import read_trace
from proxy.replay.trace.writing import lines_for
from tests.support.prefixes import shared_with_earlier
from tests.support.recordings import SHARED
from tests.support.stored import line

HEADER = b"TIMESTAMP,ContextTokens,GeneratedTokens\n"
TABLE = HEADER + b"2023-11-16 18:17:03.5000000,4808,10\n2023-11-16 18:17:05.0000000,180,8\n"
HASHED = (
    b'{"timestamp": 500, "input_length": 1100, "output_length": 10, "hash_ids": [7, 8, 9]}\n'
    b'{"timestamp": 2000, "input_length": 600, "output_length": 8, "hash_ids": [7, 3]}\n'
)


def facts(trace):
    return [(call.start_seconds, call.input_tokens, call.output_tokens, call.shared_tokens) for call in trace]


def hashed(tokens, ids, **fields):
    return json.dumps({"timestamp": 0, "input_length": tokens, "output_length": 1, "hash_ids": ids} | fields).encode()


def random_trace(random):
    trace = Trace()
    for number in range(40):
        follows = random.randrange(NO_CALL, number)
        earlier = trace.input_tokens[follows] if number else 1
        tokens = random.choice((earlier, earlier + random.randint(1, 40), random.randint(1, 90), 16, 32))
        trace.add(number // 2, tokens, 5, follows, random.choice((earlier, random.randint(0, earlier), 16)))
    return trace


def tokens_of(call):
    return [(block.id, place) for block in call.blocks for place in range(block.tokens)]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("block_tokens", [16, 512])
def test_a_written_trace_reads_back_exactly(read, seed, block_tokens):
    trace = random_trace(Random(seed))
    assert list(read(b"".join(lines_for(trace, block_tokens)))) == list(trace)


@pytest.mark.parametrize("seed", range(10))
def test_hash_ids_are_equal_where_the_prompts_are_and_each_has_one_size(seed):
    trace, prefixes, ids = random_trace(Random(seed)), {}, {}
    for call, written in zip(trace, map(json.loads, lines_for(trace, 16)), strict=True):
        prompt = tuple(tokens_of(call))
        for end, block in zip(range(16, len(prompt) + 16, 16), written["hash_ids"], strict=True):
            assert prefixes.setdefault(block, prompt[:end]) == prompt[:end]
            assert end > len(prompt) or ids.setdefault(prompt[:end], block) == block


@pytest.mark.parametrize("seed", range(5))
def test_blocks_share_what_the_calls_say(seed):
    trace = random_trace(Random(seed))
    prompts = [tokens_of(call) for call in trace]
    assert list(map(len, prompts)) == list(trace.input_tokens)
    assert shared_with_earlier(prompts) == list(trace.shared_tokens)


def test_a_trace_that_lost_its_beginning_keeps_its_whole_blocks(read):
    trace = Trace()
    for number, follows in enumerate((NO_CALL, 0, 0)):
        trace.add(number, 1000, 1, follows, 700)
    assert list(read(b"".join(list(lines_for(trace))[1:])).shared_tokens) == [0, 512]


@pytest.mark.parametrize(
    ("lines", "shared"),
    [
        pytest.param([hashed(1024, [1, 2]), hashed(1024, [3, 2])], 0, id="an id behind another prefix"),
        pytest.param([hashed(40, [1, 2, 3]), hashed(60, [1, 2, 4, 5])], 32, id="smaller blocks"),
        pytest.param([hashed(5000, [1, 2]), hashed(1100, [1, 2])], 1024, id="only the prefix is hashed"),
        pytest.param([hashed(600, [2**64 - 1, 1]), hashed(600, [2**64 - 1, 2])], 512, id="wide ids"),
        pytest.param([hashed(600, None), hashed(600, [])], 0, id="no ids"),
    ],
)
def test_other_peoples_hash_ids(read, lines, shared):
    assert read(lines)[1].shared_tokens == shared


def test_a_bailian_trace_counts_in_seconds(read):
    assert read([hashed(9, [1], timestamp=at, parent_chat_id=-1) for at in (1, 2.5)])[1].start_seconds == 1.5


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        gzip.compress(TABLE, mtime=0),
        BOM_UTF8 + TABLE.replace(b"\n", b"\r\n\r\n"),
        TABLE.replace(b"\n", b"\r"),
        b"Our traffic\n\n" + TABLE.lower().replace(b",", b"\t") + b"\t\t\n",
        b"sep=;\n" + TABLE.replace(b",", b"; ").replace(b".", b","),
        TABLE.replace(b"4808", b'"4,808"').replace(b"180", b"1.8E+02") + HEADER,
        b'"Output tokens",Note,Input tokens,Time\n8,"a,\nb",180.0,2023-11-16T19:17:05+01:00\n'
        b"10,caf\xe9,4808,2023-11-16T18:17:03.5Z",
        b"milliseconds,input_length,output_length\n100,4808,10\n1600,180,8",
    ],
    ids=range(9),
)
def test_a_table_as_people_save_it(read, content):
    assert facts(read(content)) == [(0, 4808, 10, 0), (pytest.approx(1.5), 180, 8, 0)]


@pytest.mark.parametrize(
    "content",
    [
        HASHED,
        gzip.compress(HASHED, mtime=0),
        BOM_UTF8 + b"\r\n" + HASHED.replace(b"\n", b"\r\n\r\n"),
        b"\n".join(reversed(HASHED.splitlines())),
        HASHED.replace(b"1100", b"1100.0").replace(b"2000", b'"2000"'),
        json.dumps([json.loads(each) for each in HASHED.splitlines()], indent=2).encode(),
    ],
    ids=range(6),
)
def test_a_trace_as_people_save_it(read, content):
    trace = read(content)
    assert facts(trace) == [(0, 1100, 10, 0), (1.5, 600, 8, 512)]
    assert trace[1].blocks == (Block(0, 512), Block(1, 88))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (TABLE + b"\n2023-11-16 18:17:06,many,1", "line 5: 'many' is not a count of input tokens"),
        (TABLE + b"2023-11-16 18:17:06,4.000,1", "line 4: '4.000' is not a count"),
        (TABLE + b"2023-11-16 18:17:06,4,808,1", "line 4: the header has 3 fields, and this row has 4"),
        (TABLE + b"2023-11-16 18:17:06,5,-1", "line 4: '-1' is not a count of output tokens"),
        (TABLE + b"2023-11-16 18:17:06,99999999999,1", "line 4: 99,999,999,999 input tokens are more than the limit"),
        (TABLE + b"2023-11-16 18:17,5,1", "line 4: '2023-11-16 18:17' is not a time"),
        (TABLE + b"4808-11-16 18:17:06,5,1", "line 4: '4808-11-16 18:17:06' is not a time .* between 1970 and 2286"),
        (TABLE + b"0001-01-01 00:00:00,5,1", "line 4: '0001-01-01 00:00:00' is not a time"),
        (HASHED + hashed(9, [], timestamp=1.7e12, parent_chat_id=1), "line 3: .* its timestamp is in seconds"),
        (TABLE + b"x" * 2**21, "line 4: it is too long"),
        (HEADER + b"1500,5,1", "line 2: the time '1500' has no unit"),
        (b"TIMESTAMP,ContextTokens\n", "line 1: it has no column for GeneratedTokens"),
        (HEADER, "holds no call"),
        (HASHED + b'\n{"timestamp": 1', "line 4: it is not one JSON object"),
        (HASHED + b'{"input_length": 1, "output_length": 1}', "line 3: Object missing required field `timestamp`"),
        (HASHED + hashed(10**9, []), "line 3: Expected `int` <= 10000000 - at `input_length`"),
        (HASHED + hashed(9, [], timestamp=1.7e18), "line 3: .* at `timestamp`"),
        (HASHED + hashed(9, [1, 2]), "line 3: 2 hash_ids do not fit 9 input tokens in blocks of 512"),
        (HASHED + hashed(9, [1], block_size=16), "line 3: its block_size differs"),
        (b"[" + hashed(9, []) + b"," + hashed(-1, []) + b"]", "entry 2: "),
        (b"\nDear diary\n", r"is not a log, a trace .* \(line 2: "),
        (b"", "holds no calls"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, content, said):
    with pytest.raises(CannotRun, match=said):
        read(content)


def test_a_filter_on_a_trace_is_refused(read):
    with pytest.raises(CannotRun, match="leave out --tag"):
        read(HASHED, Selection(tag="chat"))


def test_empty_prompts_and_answers_are_told(read):
    trace = read([hashed(0, []), hashed(5, [1], output_length=0)])
    assert facts(trace) == [(0, 5, 1, 0)]
    assert [note.split(": ")[1] for note in trace.notes] == ["1", "1"]


def test_any_damage_gives_a_sound_trace_or_a_message(read):
    random, outcomes = Random(0), set()
    ours = b"".join(list(lines_for(random_trace(random), 16))[:6])
    call = {"usage": {"input_tokens": 900, "output_tokens": 9}}
    log = b"\n".join(line(n, n, cache={"follows": str(1 - n), "shared_tokens": 500}, **call) for n in (0, 1))
    pieces = [b"", b"0", b"-", b"9" * 30, b"1e999", b"nan", b"null", b"[]", b"\xff", b"\0", b"\r", b"\n", b'"', b","]
    for _ in range(400):
        content = bytearray(random.choice((TABLE, HASHED, ours, log)))
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(content))
            content[at : at + random.randint(0, 3)] = random.choice(pieces)
        try:
            trace = read(bytes(content))
        except CannotRun:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        assert trace.starts[0] == 0 and sorted(trace.starts) == list(trace.starts)
        for call in trace:
            assert call.output_tokens > 0 and sum(block.tokens for block in call.blocks) == call.input_tokens > 0
        assert read(b"".join(lines_for(trace))).shared_tokens == trace.shared_tokens
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("name", "calls", "hit_rate"),
    [("mooncake_conversation.jsonl.gz", 12_031, 0.374), ("azure_2023_code.csv.gz", 8819, 0)],
)
def test_published_traces(name, calls, hit_rate):
    if not (path := SHARED / "traces" / name).exists():
        pytest.skip(f"{path} is missing")
    trace = read_trace(str(path))
    assert (len(trace), round(sum(trace.shared_tokens) / sum(trace.input_tokens), 3)) == (calls, hit_rate)


def test_calls_that_are_next_to_no_time_apart_are_one_burst(read):
    trace = read([hashed(9, [], timestamp=0), hashed(9, [], timestamp=1e-310)])
    assert Schedule(trace, Limits(seconds=60, calls=100)).stretch(speed=1, least_seconds=10).calls_per_second == 2


@pytest.mark.parametrize("year", [b"0001", b"9999"])
def test_a_record_from_an_absurd_year_is_skipped_as_damaged(read, year):
    records = [line(name, 1_800_000_000, usage=Usage(input_tokens=9, output_tokens=1)) for name in "ab"]
    trace = read([records[0], records[1].replace(b"2027", year)])
    assert (len(trace), trace.notes) == (
        1,
        ["Lines skipped as damaged: 1 (the first is line 2: started_at is not a time)"],
    )


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_header_is_sought_in_the_opening_lines_alone_however_they_end(read, ending):
    assert len(read((b"A title" + ending) * (OPENING_LINES - 1) + TABLE)) == 2
    with pytest.raises(CannotRun, match="is not a log, a trace"):
        read((b"A title" + ending) * OPENING_LINES + TABLE)


@pytest.mark.parametrize("ids", [(-1, -2), (0, 2**61 - 1), (-1, 2**64 - 1), (2**63, 2**63 + 2**61 - 1)])
def test_different_hash_ids_share_nothing(read, ids):
    lines = [{"timestamp": 0, "input_length": 512, "output_length": 1, "hash_ids": [each]} for each in (*ids, *ids)]
    assert list(read("\n".join(map(json.dumps, lines)).encode()).shared_tokens) == [0, 0, 512, 512]


def test_the_longest_prompt_in_the_smallest_blocks_reads_back(read):
    trace = Trace()
    trace.add(0, MAX_INPUT_TOKENS, 1, NO_CALL, 0)
    assert facts(read(b"".join(lines_for(trace, BLOCK_TOKENS_RANGE[0])))) == facts(trace)
