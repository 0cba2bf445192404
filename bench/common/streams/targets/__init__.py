"""What the load is sent through, one file a program."""

from bench.common.streams.targets.base import Target
from bench.common.streams.targets.extras import TokenpulseAddingUsage, TokenpulseWithReplicas, TokenpulseWithSpans
from bench.common.streams.targets.litellm import LiteLLM
from bench.common.streams.targets.nginx import Nginx
from bench.common.streams.targets.secured import SecuredNginx, SecuredTokenpulse
from bench.common.streams.targets.smg import Smg
from bench.common.streams.targets.tokenpulse import Tokenpulse


def known_targets(litellm_command: str = "litellm", workers: int = 1) -> dict[str, Target]:
    """Each comes close after its yardstick, since the machine's speed drifts."""
    targets = [
        Target(),
        Smg(),
        Nginx(),
        Tokenpulse("tokenpulse", workers),
        SecuredNginx(),
        SecuredTokenpulse("tokenpulse-tls", workers),
        SecuredTokenpulse("tokenpulse-http2", workers, http2=True),
        SecuredTokenpulse("tokenpulse-egress", workers, egress=True),
        TokenpulseWithSpans("tokenpulse-spans", workers),
        TokenpulseAddingUsage("tokenpulse-add-usage", workers),
        TokenpulseWithReplicas("tokenpulse-replicas", workers),
        LiteLLM(litellm_command),
    ]
    return {target.name: target for target in targets}
