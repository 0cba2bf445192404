"""What a call's span needs besides its record. None of it is stored."""

from dataclasses import field

from proxy.dialects import completions, embeddings
from proxy.dialects.base import Dialect
from proxy.model import immutable


@immutable
class SpanFacts:
    # Unix time. The record's is cut to a millisecond, which could put the span before its parent.
    started_at: float = 0.0
    upstream_host: str = ""
    upstream_port: int | None = None
    method: str | None = None
    operation: str | None = None
    # `traceparent` and `tracestate`, where the caller sent them.
    trace_headers: dict[str, str] = field(default_factory=dict)


def operation_of(dialect: Dialect, path: str) -> str | None:
    """OpenTelemetry's name for what the call asks of a model. None if it has no name for it."""
    if dialect is embeddings.DIALECT:
        # On Bedrock, this dialect also reads the models that rank or draw.
        return "embeddings" if "embed" in path.lower() else None
    if not dialect.generates:
        return None
    if dialect is completions.DIALECT or path.rstrip("/").endswith("/api/generate"):
        return "text_completion"
    return "generate_content" if dialect.name == "gemini" else "chat"
