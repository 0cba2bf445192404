"""Whether a request offers tools that the provider runs itself. What they find counts as input of the same call."""

import re

from proxy.dialects.fields import Json, mapping, text
from proxy.dialects.prompt import Prompt
from proxy.model import Steps

# How the `type` of such a tool begins, in every API that gives tools a type. Most end in a version.
HOSTED_TYPES = (
    "web_search",
    "web_fetch",
    "x_search",
    "browser_search",
    "google_search",
    "google_maps",
    "url_context",
    "file_search",
    "tool_search",
    "code_execution",
    "code_interpreter",
    "programmatic_tool_calling",
    "image_generation",
    "advisor",
    "mcp",
    "openrouter:",
)
# Gemini and Converse name a tool by its key. Gemini accepts either spelling, so these have no case or underscores.
HOSTED_KEYS = frozenset(
    {
        "googlesearch",
        "googlesearchretrieval",
        "enterprisewebsearch",
        "googlemaps",
        "urlcontext",
        "filesearch",
        "retrieval",
        "codeexecution",
        "mcpservers",
        "systemtool",
    }
)
# Fields that switch a hosted tool on, even when they are an empty object.
HOSTED_FIELDS = ("web_search_options", "search_parameters", "mcp_servers", "connectors", "data_sources")
SEARCHES_UNASKED = re.compile(r"-search-(preview|api)|deep-research|\bsonar\b|:online$|groq/compound")


def note_hosted_tools(prompt: Prompt, body: Json, tools: object) -> Steps[None]:
    switched_on = any(body[name] not in (None, []) for name in body.keys() & HOSTED_FIELDS)
    prompt.offers_hosted_tools = switched_on or bool(SEARCHES_UNASKED.search(text(prompt.settings.get("model"))))
    for _, tool in prompt.objects(tools):
        prompt.offers_hosted_tools |= _is_hosted(tool)
        yield from prompt.pause()
    for _, plugin in prompt.objects(body.get("plugins")):
        prompt.offers_hosted_tools |= plugin.get("id") == "web"
        yield from prompt.pause()


def _is_hosted(tool: Json) -> bool:
    tool_type = text(tool.get("type"))
    if tool_type == "shell":
        return text(mapping(tool.get("environment")).get("type")).startswith("container")
    if tool_type:
        return tool_type.startswith(HOSTED_TYPES) and tool.get("execution") != "client"
    return any(value is not None and key.replace("_", "").lower() in HOSTED_KEYS for key, value in tool.items())
