"""LiteLLM's proxy with its Prometheus callback: the usual way to get such metrics."""

import json
import shutil
from pathlib import Path

from bench.common.apis import OPENAI
from bench.common.chat import API_KEY, MODEL
from bench.common.processes import Launch
from bench.common.streams.targets.base import Site, Target, installed_version

# No telemetry, and its bundled lists in place of downloads. Production mode keeps it from loading a .env file.
_OFFLINE = {
    "LITELLM_TELEMETRY_DISABLED": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",
}


class LiteLLM(Target):
    name = "litellm"
    metrics_path = "/metrics/"
    apis = (OPENAI,)

    def __init__(self, command: str) -> None:
        self._command = command
        found = shutil.which(command)
        self._program = Path(found).resolve() if found else None

    def missing(self) -> str | None:
        return None if self._program else f"{self._command} not found; name it with --litellm PATH"

    def version(self) -> str:
        assert self._program
        return installed_version(self.name, self._program)

    def prepare(self, site: Site) -> Launch:
        provider = {"model": f"openai/{MODEL}", "api_base": f"{site.upstream_url}/v1", "api_key": API_KEY}
        settings = {
            "model_list": [{"model_name": MODEL, "litellm_params": provider}],
            "litellm_settings": {
                "callbacks": ["prometheus"],
                "require_auth_for_metrics_endpoint": False,
                "telemetry": False,
            },
            "general_settings": {"master_key": API_KEY},
        }
        config = site.directory / "litellm.yaml"
        config.write_text(json.dumps(settings))
        return Launch(
            [str(self._program), "--config", str(config), "--host", "127.0.0.1", "--port", str(site.port)],
            ready_path="/health/liveliness",
            environment=_OFFLINE,
            ready_seconds=180,
        )
