"""What the help quotes from modules that are slow to import. A test holds each to its source."""

BLOCK_TOKENS = 512
BY_FIELDS = (
    "tag",
    "release",
    "prompt_kind",
    "served_model",
    "upstream",
    "session",
    "run",
    "dialect",
    "outcome",
    "route",
    "model",
)
DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"
EXPLAINED_DIALECTS = ("anthropic", "bedrock", "cohere", "gemini", "ollama", "openai-chat", "openai-responses", "other")
FINDING_KINDS = (
    "buffering",
    "cache",
    "capacity",
    "errors",
    "hangs",
    "no_usage",
    "over_target",
    "proxy_overloaded",
    "rate_limits",
    "retries",
    "slower",
    "stalls",
    "tail",
)
PROBED_DIALECTS = ("anthropic", "openai-chat", "openai-responses")
