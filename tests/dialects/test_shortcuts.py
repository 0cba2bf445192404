"""What is skipped for an ordinary event or request would have found nothing."""

import pytest

from proxy.dialects import charges, endings, openai_chat
from proxy.dialects.base import Parameters
from proxy.dialects.think_tags import CLOSING_TAGS, ThinkTags
from proxy.model import Output


@pytest.mark.parametrize(
    "event",
    [
        {"object": "error"},
        {"type": "overloaded_error"},
        {"error": "down"},
        {"success": False},
        {"__type": "ThrottlingException"},
        {"Output": {"__type": "UnknownOperationException"}},
        {"base_resp": {"status_code": 1008}},
        {"detail": "down"},
        *({field: "down"} for field in endings.ERROR_FIELDS),
        *({field: "down", "status": 503} for field in endings.MESSAGE_FIELDS),
    ],
    ids=str,
)
def test_each_sign_of_an_error_is_enough_by_itself(event):
    assert endings.is_error_event(event)


def test_an_event_without_a_telling_field_has_no_error_field():
    event = {"status": "error", "status_code": 500, "statusCode": 500, "code": "down"}
    assert not endings._has_error_field(event)
    assert not endings.is_error_event(event)


@pytest.mark.parametrize(
    ("body", "asked"),
    [
        ({"model": "m"}, (False, False, False)),
        ({"service_tier": "flex"}, (True, False, False)),
        ({"serviceTier": {"type": "priority"}}, (True, False, False)),
        ({"speed": "fast"}, (False, True, False)),
        ({"performanceConfig": {"latency": "optimized"}}, (False, True, False)),
        ({"inference_geo": "us"}, (False, False, True)),
    ],
)
def test_each_field_that_asks_for_special_service_is_enough_by_itself(body, asked):
    assert charges.special_service_in(body) == asked


@pytest.mark.parametrize(
    ("delta", "output"),
    [
        ({"role": "assistant", "content": "", "refusal": None}, Output.NONE),
        ({"thinking_blocks": [{"signature": "s"}]}, Output.HIDDEN_REASONING),
        ({"reasoning_content": "Hm", "thinking_blocks": [{"thinking": "Hm"}]}, Output.REASONING),
    ],
)
def test_a_delta_without_text(delta, output):
    assert openai_chat.ChatReader(Parameters()).event({"choices": [{"delta": delta}]}) is output


@pytest.mark.parametrize("opening", CLOSING_TAGS)
def test_an_opening_tag_is_found_wherever_it_is_split(opening):
    for cut in range(len(opening)):
        tags = ThinkTags()
        assert not tags.is_reasoning(" " + opening[:cut])
        assert tags.is_reasoning(opening[cut:] + "Hm")
        assert not tags.is_reasoning(CLOSING_TAGS[opening] + "Yes")
