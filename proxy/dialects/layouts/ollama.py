"""The prompt of a request to Ollama's own chat and generate APIs."""

from proxy.dialects.base import Parameters
from proxy.dialects.fields import Json
from proxy.dialects.layouts.openai_chat import add_message
from proxy.dialects.prompt import Kind, Prompt
from proxy.dialects.reuse.history import add_history
from proxy.model import Steps

# A change to any of these loads the model again, with an empty cache. The other options only steer sampling.
RUNNER_OPTIONS = ("num_ctx", "num_batch", "num_gpu", "main_gpu", "use_mmap", "num_thread")


def lay_out(body: Json, parameters: Parameters) -> Steps[Prompt]:
    prompt = Prompt(settings={"model": parameters.model}, hidden_by="context" if body.get("context") else None)
    prompt.take_settings(body, *(f"options.{name}" for name in RUNNER_OPTIONS), "think", "template")
    yield from prompt.add_tools("tools", body.get("tools"))
    prompt.add_text("system", Kind.SYSTEM, body.get("system"))
    yield from add_history(prompt, body, "messages", add_message)
    yield from prompt.add_images("images", Kind.USER, body.get("images"))
    prompt.add_text("prompt", Kind.USER, body.get("prompt"))
    return prompt
