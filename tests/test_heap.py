"""The tests that no text is kept are only as good as the search that they use."""

from array import array
from functools import lru_cache

import pytest

from proxy.dialects.prompt import Kind, Segment
from proxy.dialects.reuse.history import histories_of
from proxy.dialects.reuse.memo import NO_MEMO
from tests.support.heap import held_by


def remembering(text):
    length = lru_cache(len)
    length(text)
    return length


HIDING_PLACES = {
    "a segment": lambda text: Segment("where", Kind.USER, text),
    "a table's key": lambda text: {text: 1},
    "a closure": lambda text: histories_of(NO_MEMO, text),
    "a function's cache": remembering,
    "an array": lambda text: array("B", text.encode()),
    "a view": lambda text: memoryview(text.encode())[:1],
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_text_is_found_wherever_it_is_kept(place):
    assert held_by([HIDING_PLACES[place]("a secret-4711")], "secret-4711")
    assert not held_by([HIDING_PLACES[place]("other words")], "secret-4711")
