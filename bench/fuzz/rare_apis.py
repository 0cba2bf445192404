"""Short calls of kinds that the simulator does not make, and recordings seldom hold."""

_STEPS = [{"type": "thought", "signature": "a"}, {"type": "function_call", "name": "f"}, {"type": "text", "text": "Hi"}]
_INTERACTION = {"id": "a", "status": "completed", "usage": {"total_input_tokens": 9, "total_output_tokens": 2}}
_CONVERSE_BLOCKS = [
    {"text": "Hi"},
    {"image": {"format": "png", "source": {"bytes": "AAAA"}}},
    {"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "a"}}},
    {"toolResult": {"toolUseId": "a", "content": [{"text": "7"}, {"json": {"a": 1}}]}},
    {"cachePoint": {"type": "default"}},
]

# The method, the path, the request, and the answer: a document, or a list of events.
CALLS = (
    (
        "POST",
        "/v1beta/interactions",
        {"model": "gemini-3-pro", "stream": True, "system_instruction": "Be brief.", "input": _STEPS},
        [
            {"event_type": "interaction.created", "interaction": {"id": "a", "model": "gemini-3-pro"}},
            {"event_type": "step.start", "step": {"type": "google_search_call"}},
            {"event_type": "step.stop"},
            {"event_type": "step.delta", "delta": {"type": "text", "text": "Hello"}},
            {"event_type": "interaction.completed", "interaction": _INTERACTION},
        ],
    ),
    (
        "POST",
        "/v1/chat/completions",
        {"model": "qwen", "stream": True, "messages": [{"role": "assistant", "content": "<think>Hm</think>"}]},
        [
            *(
                {"choices": [{"delta": {"content": text}}], "usage": None}
                for text in ("<think>", "Hm</thi", "nk>", "Hi")
            ),
            {"choices": [{"delta": {}, "finish_reason": "stop", "usage": None}], "usage": None},
            {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}, "timings": {"prompt_ms": 2.5}},
        ],
    ),
    ("GET", "/v1beta/interactions/a", {}, {**_INTERACTION, "steps": _STEPS}),
    ("GET", "/v1/responses/resp_a", {}, {"id": "resp_a", "status": "queued", "output": []}),
    ("POST", "/v1/conversations", {"items": []}, {"id": "conv_a"}),
    ("POST", "/v1/embeddings", {"model": "m", "input": "Hi"}, {"data": [[0.5]], "usage": {"prompt_tokens": 1}}),
    ("POST", "/v1/completions", {"model": "m", "prompt": "Hi"}, {"choices": [{"text": "a", "finish_reason": "stop"}]}),
    (
        "POST",
        "/model/amazon.titan-text/invoke",
        {"inputText": "Hi", "textGenerationConfig": {"maxTokenCount": 5}},
        {"results": [{"outputText": "Hello", "completionReason": "FINISH"}]},
    ),
    (
        "POST",
        "/model/anthropic.claude-sonnet-4/converse",
        {"system": [{"text": "Be brief."}], "messages": [{"role": "user", "content": _CONVERSE_BLOCKS}]},
        {"output": {"message": {"content": _CONVERSE_BLOCKS}}, "stopReason": "end_turn", "usage": {"inputTokens": 9}},
    ),
    (
        "POST",
        "/v1/chat",
        {"model": "command-r", "preamble": "a", "chat_history": [{"role": "USER", "message": "Hi"}], "message": "Hi"},
        {"text": "Hello", "finish_reason": "COMPLETE", "meta": {"tokens": {"input_tokens": 9, "output_tokens": 2}}},
    ),
)
