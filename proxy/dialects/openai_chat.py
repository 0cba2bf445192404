"""OpenAI Chat Completions, and the many servers that imitate it."""

from proxy.dialects.base import Dialect, Parameters, Reader
from proxy.dialects.endings import holds_error
from proxy.dialects.fields import MAX_LISTED, Json, count, effort, leading, mapping, name, seconds, text
from proxy.dialects.layouts.openai_chat import lay_out
from proxy.model import Outcome, Output, ServerTiming, Usage

USAGE_HINT = 'set stream_options.include_usage (stream_options={"include_usage": True}) for token and cache figures'
# Only Chat has this second way. On a route that takes it, one of the two hints after this one is given instead.
CHAT_USAGE_HINT = f"{USAGE_HINT}, or set add_usage = true for the route"
LEFT_UNASKED_HINT = f"their requests had to pass unchanged (docs/relaying.md#asking-for-usage), so {USAGE_HINT}"
ASKED_IN_VAIN_HINT = "the upstream was asked for it and sent none, so turn on its usage reporting, or its gateway's"

HOSTED_TOOL_COUNTS = ("num_sources_used", "num_server_side_tools_used", "num_search_queries")
MILLISECONDS = 0.001
RARE_DELTA_FIELDS = ("content", "refusal", "audio", "images", "tool_calls", "function_call", "reasoning_details")
RARE_FIELDS = frozenset({"error", "x_groq", "timings", "time_info", "metrics"})


def matches(path: str, body: Json) -> bool:
    return path.endswith("/chat/completions") or (path.endswith("/v1/chat") and "messages" in body)


def model_of(path: str, body: Json) -> str | None:
    # Azure picks the model by the deployment in the path.
    return name(body.get("model")) or name(path.partition("/deployments/")[2].partition("/")[0])


def read_parameters(path: str, body: Json) -> Parameters:
    stream = body.get("stream") is True if body else None
    usage_hint = CHAT_USAGE_HINT if matches(path, body) else USAGE_HINT
    return Parameters(
        model=model_of(path, body),
        stream=stream,
        max_output_tokens=count(body.get("max_completion_tokens"), body.get("max_tokens")),
        reasoning_effort=effort(body.get("reasoning_effort") or mapping(body.get("reasoning")).get("effort")),
        usage_hint=usage_hint if stream and not mapping(body.get("stream_options")).get("include_usage") else None,
    )


def server_timing(data: Json, usage: Json) -> ServerTiming | None:
    """As llama.cpp, vLLM, Groq and Cerebras report it."""
    if timings := mapping(data.get("timings")):
        return ServerTiming(
            None, seconds(timings.get("prompt_ms"), MILLISECONDS), seconds(timings.get("predicted_ms"), MILLISECONDS)
        )
    if metrics := mapping(data.get("metrics")):
        phases = ("queue_time_ms", "time_to_first_token_ms", "generation_time_ms")
        return ServerTiming(*(seconds(metrics.get(phase), MILLISECONDS) for phase in phases))
    if "prompt_time" in (times := mapping(data.get("time_info")) or usage):
        return ServerTiming(*(seconds(times.get(phase)) for phase in ("queue_time", "prompt_time", "completion_time")))
    return None


def counts_hosted_tools(usage: Json) -> bool:
    """As gateways to Claude, xAI and Perplexity report them."""
    uses = (*mapping(usage.get("server_tool_use")).values(), *map(usage.get, HOSTED_TOOL_COUNTS))
    return any(map(count, filter(None, uses)))


class ChatReader(Reader):
    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._from_timings: dict[str, int] = {}
        self._signed_reasoning = False

    def event(self, data: Json) -> Output:
        output = Output.NONE
        for choice in (data.get("choices") or ())[:MAX_LISTED]:
            # A whole answer has a message where a stream has a delta.
            delta = choice.get("delta") if "delta" in choice else choice.get("message")
            content = delta.get("content") if delta else choice.get("text")
            if choice.get("index"):
                self.several_choices = True
                # Tags are followed in the first choice alone, and the others are taken to keep step with it.
                kind = self.note_output(content, Output.REASONING if self._tags.in_reasoning else Output.TEXT)
            else:
                kind = self.note_text(content)
            if kind is Output.NONE:
                kind = self._other_output(delta) if delta else kind
                self._read_rest_of_choice(choice)
            elif choice.get("finish_reason") or choice.get("stop_reason"):
                self._read_rest_of_choice(choice)
            if kind > output:
                output = kind
        if self.served_model is None:
            self.note_model(data.get("model"))
            self.charges.note_tier(data.get("service_tier"))
        if not RARE_FIELDS.isdisjoint(data):
            self._read_rare_fields(data)
        elif usage := data.get("usage"):
            self._read_summary(data, mapping(usage))
        return output

    def _read_rest_of_choice(self, choice: Json) -> None:
        # Mistral's models on Bedrock say stop_reason; vLLM puts a token id there.
        self.stop_for(choice.get("finish_reason") or text(choice.get("stop_reason")))
        self.failed |= holds_error(choice)
        # Moonshot puts the usage here.
        if usage := choice.get("usage"):
            self._read_usage(mapping(usage))

    def _read_rare_fields(self, data: Json) -> None:
        groq = mapping(data.get("x_groq"))
        self.failed |= holds_error(data) or holds_error(groq)
        self._read_summary(data, mapping(data.get("usage") or groq.get("usage")))
        # llama.cpp gives these even when usage was not asked for.
        timings = mapping(data.get("timings"))
        cached, fresh = count(timings.get("cache_n")), count(timings.get("prompt_n"))
        if cached is not None and fresh is not None:
            self._from_timings = {"input_tokens": cached + fresh, "cache_read_tokens": cached}
        if (predicted := count(timings.get("predicted_n"))) is not None:
            self._from_timings["output_tokens"] = predicted

    def _read_summary(self, data: Json, usage: Json) -> None:
        self._read_usage(usage)
        self.charges.note_tier(data.get("service_tier") or usage.get("service_tier"))
        self.server = server_timing(data, usage) or self.server

    def done(self) -> None:
        self.ended = True
        self.stop(Outcome.OK)

    def complete_at_close(self) -> bool:
        # Several servers never send [DONE].
        return self.ended or self.finish is not None

    def usage(self) -> Usage:
        counts = self._from_timings | self.counts
        total, reasoning = counts.pop("total", None), counts.get("reasoning_tokens", 0)
        # Gateways count reasoning from its text, and so give zero where Claude sent only a signature.
        if self._signed_reasoning and not reasoning:
            counts.pop("reasoning_tokens", None)
        # xAI leaves reasoning out of the completion count, which only its total betrays.
        if "output_tokens" in counts and total == counts.get("input_tokens", 0) + counts["output_tokens"] + reasoning:
            counts["output_tokens"] += reasoning
        return Usage(**counts)

    def _other_output(self, delta: Json) -> Output:
        # Plain reasoning is as common as text, and most streams open with a bare role. Both are spared the search.
        reasoning = text(delta.get("reasoning_content") or delta.get("reasoning"))
        if (reasoning or not delta.get("thinking_blocks")) and not any(map(delta.get, RARE_DELTA_FIELDS)):
            return self.note_reasoning(reasoning)
        # Mistral sends content as a list of parts.
        parts = leading(delta.get("content"))
        audio = mapping(delta.get("audio"))
        spoken = delta.get("refusal") or audio.get("data") or audio.get("transcript")
        if self.note_output(text(spoken) or "".join(text(part.get("text")) for part in parts)) or delta.get("images"):
            return Output.TEXT
        calls, old_call = leading(delta.get("tool_calls")), mapping(delta.get("function_call"))
        if calls or old_call:
            for function in (old_call, *(mapping(call.get("function")) for call in calls)):
                self.note_output(function.get("arguments"))
            return Output.TOOL_CALL
        details = leading(delta.get("reasoning_details"))
        if self.note_output("".join(text(detail.get("summary")) for detail in details)):
            return Output.REASONING_SUMMARY
        pieces = details + [piece for part in parts for piece in leading(part.get("thinking"))]
        if characters := len(reasoning) or sum(len(text(piece.get("text"))) for piece in pieces):
            self.reasoning_characters += characters
            self.output_characters += characters
            return Output.REASONING
        blocks = details + leading(delta.get("thinking_blocks"))
        signed = any(block.get("signature") for block in blocks)
        self._signed_reasoning |= signed and not self.reasoning_characters
        return Output.HIDDEN_REASONING if signed or any(block.get("data") for block in blocks) else Output.NONE

    def _read_media(self, prompt: Json, completion: Json) -> None:
        charges = self.charges
        charges.input_audio_tokens = count(prompt.get("audio_tokens"), charges.input_audio_tokens)
        charges.output_audio_tokens = count(completion.get("audio_tokens"), charges.output_audio_tokens)
        charges.output_image_tokens = count(completion.get("image_tokens"), charges.output_image_tokens)

    def _read_usage(self, usage: Json) -> None:
        prompt = mapping(usage.get("prompt_tokens_details"))
        completion = mapping(usage.get("completion_tokens_details"))
        self.ran_hosted_tools |= counts_hosted_tools(usage)
        self._read_media(prompt, completion)
        self.note_totals(
            input_tokens=count(usage.get("prompt_tokens")),
            cache_read_tokens=count(
                prompt.get("cached_tokens"),
                usage.get("prompt_cache_hit_tokens"),
                usage.get("cached_tokens"),
                usage.get("cache_read_input_tokens"),
            ),
            cache_write_tokens=count(prompt.get("cache_write_tokens"), usage.get("cache_creation_input_tokens")),
            output_tokens=count(usage.get("completion_tokens")),
            reasoning_tokens=count(completion.get("reasoning_tokens"), usage.get("reasoning_tokens")),
            total=count(usage.get("total_tokens")),
        )


DIALECT = Dialect(
    name="openai-chat",
    matches=matches,
    read_parameters=read_parameters,
    reader=ChatReader,
    lay_out=lay_out,
)
