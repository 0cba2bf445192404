from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.framing import LOST_FRAME
from proxy.framing.sse import ServerSentEvents

WIRE = (
    "\ufeffdata: first\n\n"
    ": a comment\r\n\r\n"
    "event: named\rdata:no space\r\r"
    "data:  two spaces\r\ndata: é\u2028and\u0085on\r\nid: 7\r\n\r\n"
    "event: without data\n\n"
    "data\n\n"
    "data: unfinished\n"
).encode()
FRAMES = [(b"", b"first"), (b"named", b"no space"), (b"", " two spaces\né\u2028and\u0085on".encode()), (b"", b"")]


def decode(chunks, **options):
    framer = ServerSentEvents(**options)
    return [frame for chunk in chunks for frame in framer.feed(chunk)] + framer.close()


def test_events_survive_any_two_cuts():
    for first in range(len(WIRE) + 1):
        for second in range(first, len(WIRE) + 1):
            assert decode([WIRE[:first], WIRE[first:second], WIRE[second:]]) == FRAMES


def test_a_cr_dispatches_without_waiting_for_an_lf():
    assert ServerSentEvents().feed(b"data: now\r\n\r") == [(b"", b"now")]


def test_reading_resumes_after_an_oversized_event():
    one_line, many_lines = b"data: " + b"x" * 500 + b"\n\n", b"data: xxxxxxxx\n" * 50 + b"\n"
    wire = one_line + b"data: a\n\n" + many_lines + b"data: b\n\n"
    for size in (1, 7, len(wire)):
        chunks = [wire[start : start + size] for start in range(0, len(wire), size)]
        assert decode(chunks, limit=100) == [LOST_FRAME, (b"", b"a"), LOST_FRAME, (b"", b"b")]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([b"data:", b"event:", b" ", b"x" * 9, b"\r", b"\n", b"\xef\xbb\xbf", b":"]), max_size=40)
)
def test_any_bytes_give_the_same_frames_whole_and_one_by_one(parts):
    wire = b"".join(parts)
    assert decode([wire], limit=30) == decode([bytes([byte]) for byte in wire], limit=30)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                *(b"data: %b\n\n" % data for data in (b"", b"a", b" a", b"a\rb", b"a\nb", b"x" * 200)),
                *(b"event: %b\ndata: a\n\n" % name for name in (b"", b"named", b" named", b"n" * 101)),
                *(b"data: a\n", b"data: a\r", b"event: e\n", b"da", b"\n", b"\r", b"{\n", b"\xef\xbb\xbf"),
            ]
        ),
        max_size=8,
    )
)
def test_chunks_that_are_whole_events_give_the_frames_that_their_bytes_give_one_by_one(chunks):
    one_by_one = [bytes([byte]) for byte in b"".join(chunks)]
    assert decode(chunks, limit=150, bare_json=True) == decode(one_by_one, limit=150, bare_json=True)
