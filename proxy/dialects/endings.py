"""What a finish reason means, and what an error inside a 200 looks like.

Gateways pass one API's words on through another, so every dialect shares these.
"""

import re

from proxy.dialects.fields import Json, count, mapping, text
from proxy.model import Outcome

# Longer than any finish reason or type of error.
MAX_WORD_CHARACTERS = 64
_REASONS = {
    Outcome.OK: (
        "stop stop_sequence stop_criteria_met end_turn end eos eos_token finish complete completed pause_turn "
        "compaction tool_calls tool_call tool_use function_call requires_action load unload"
    ),
    Outcome.TRUNCATED: (
        "length model_length max_tokens max_output_tokens model_context_window_exceeded server_timeout timeout "
        "error_limit incomplete budget_exceeded requires_continuation"
    ),
    Outcome.FILTERED: (
        "content_filter content_filtered refusal guardrail_intervened error_toxic sensitive safety recitation "
        "prohibited_content"
    ),
    Outcome.STREAM_ERROR: "insufficient_system_resource",
}
KNOWN_REASONS = {reason: outcome for outcome, reasons in _REASONS.items() for reason in reasons.split()}
# A background generation that has not ended.
PENDING_STATUSES = ("queued", "in_progress")
FAILURE_WORDS = re.compile(r"error|fail|abort|cancel|malformed|exception")

# Lambda, Baidu and Cloudflare use these for nothing else.
ERROR_FIELDS = ("errors", "error_type", "errorType", "errorMessage", "error_code", "error_msg")
# With one of these, an object is part of an answer, and its `code` or `detail` may mean anything.
ANSWER_FIELDS = ("choices", "candidates", "content", "output", "delta", "usage", "event_type")
MESSAGE_FIELDS = ("message", "msg", "Message")
SUCCESS_CODES = ("", "0", "200", "ok", "success")
FIRST_ERROR_STATUS = 400
ERROR_KINDS = ("error", "Error", "Exception")
# `_has_error_field` finds nothing without one of these, and nearly every event has none.
TELLING_FIELDS = frozenset(
    {"error", "success", "__type", "Output", "base_resp", "detail", *ERROR_FIELDS, *MESSAGE_FIELDS}
)


def outcome_of(reason: str) -> Outcome | None:
    """None for a reason that says nothing we know."""
    word = reason[:MAX_WORD_CHARACTERS].lower()
    return KNOWN_REASONS.get(word) or (Outcome.STREAM_ERROR if FAILURE_WORDS.search(word) else None)


def holds_error(holder: Json) -> bool:
    """Some servers give every answer an `error` whose fields are all empty."""
    error = holder.get("error")
    return any(error.values()) if isinstance(error, dict) else bool(error)


def is_error_event(data: Json) -> bool:
    # vLLM gives its errors as objects.
    if text(data.get("object")).endswith(ERROR_KINDS) or text(data.get("type")).endswith(ERROR_KINDS):
        return True
    return not TELLING_FIELDS.isdisjoint(data) and _has_error_field(data)


def _has_error_field(data: Json) -> bool:
    if holds_error(data) or data.get("success") is False or any(_is_set(data.get(field)) for field in ERROR_FIELDS):
        return True
    # AWS names an exception in `__type`.
    if any(text(holder.get("__type")).endswith(ERROR_KINDS) for holder in (data, mapping(data.get("Output")))):
        return True
    # MiniMax puts this in every answer, with a code of zero for success.
    if _is_set(mapping(data.get("base_resp")).get("status_code")):
        return True
    return not any(map(data.get, ANSWER_FIELDS)) and _is_gateways_error(data)


def is_error_document(data: object) -> bool:
    """Google wraps some errors in a list, and API gateways send a message with nothing beside it."""
    body = mapping(data[0] if isinstance(data, list) and data else data)
    return is_error_event(body) or (len(body) == 1 and _has_message(body))


def _is_gateways_error(data: Json) -> bool:
    if data.get("detail"):
        return True
    statuses = [data.get(field) for field in ("status", "status_code", "statusCode")]
    failed = any(status == "error" or _number(status) >= FIRST_ERROR_STATUS for status in statuses)
    return _has_message(data) and (failed or _is_set(data.get("code")))


def _has_message(data: Json) -> bool:
    return any(text(data.get(field)) for field in MESSAGE_FIELDS)


def _is_set(code: object) -> bool:
    if isinstance(code, str):
        return code[:MAX_WORD_CHARACTERS].lower() not in SUCCESS_CODES
    return bool(code) and code != 200


def _number(status: object) -> int:
    if isinstance(status, str):
        return int(status) if len(status) == len("400") and status.isdecimal() else 0
    return count(status) or 0
