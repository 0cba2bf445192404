"""What a prompt's cache depends on besides the request's body: the API, the upstream and a few headers."""

from proxy.dialects.layouts.claude import beta_set
from proxy.dialects.prompt import Kind, Prompt

ANTHROPIC_HOST = "api.anthropic.com"
OPENAI_HOST = "api.openai.com"
AWS_HOSTS = (".amazonaws.com", ".api.aws")
ATTRIBUTION = "x-anthropic-billing-header"

BETA_HEADER = "anthropic-beta"
ACCOUNT_HEADERS = ("openai-organization", "openai-project")
# With these, xAI, OpenRouter, Fireworks and gateways choose the machine or the provider, and so the cache.
ROUTING_HEADERS = ("x-grok-conv-id", "x-session-id", "session_id", "x-session-affinity")
SETTING_HEADERS = (BETA_HEADER, *ACCOUNT_HEADERS, *ROUTING_HEADERS)
# These two document what they read, so the rest cannot split their caches.
HEADERS_READ_BY = {ANTHROPIC_HOST: (BETA_HEADER,), OPENAI_HOST: ACCOUNT_HEADERS}


def setting_headers(headers: dict[str, str]) -> dict[str, str]:
    """Only these are held until the prompt is laid out, so that no credential is."""
    return {name: headers[name] for name in SETTING_HEADERS if name in headers}


def add_surroundings(prompt: Prompt, api: str, host: str, headers: dict[str, str]) -> None:
    prompt.api, prompt.host = api, host
    for name in filter(headers.get, HEADERS_READ_BY.get(host, SETTING_HEADERS)):
        if value := beta_set([headers[name]]) if name == BETA_HEADER else headers[name]:
            prompt.possible_settings[name] = value
    if host == ANTHROPIC_HOST:
        remove_attribution(prompt)
    elif host.startswith("bedrock") and host.endswith(AWS_HOSTS):
        prompt.tool_runs_are_one_block = False


def remove_attribution(prompt: Prompt) -> None:
    """Anthropic's own API takes out the block that Claude Code puts first. To other upstreams it is text."""
    segments = prompt.segments
    first = next((index for index, segment in enumerate(segments) if segment.kind is not Kind.TOOL), None)
    if first is not None and segments[first].where == "system[0].text" and segments[first].text.startswith(ATTRIBUTION):
        del segments[first]
