"""Requests compared with those before them, with no provider and no verdict."""

import orjson

from proxy.cache.comparing.comparison import compare, look_up
from proxy.cache.comparing.index_keys import IndexKeys
from proxy.cache.comparing.look_back import LookBack
from proxy.cache.comparing.memory import Memory
from proxy.cache.comparing.new_prompt import PromptAtHand
from proxy.cache.comparing.seen_prompt import SeenPrompt
from proxy.cache.fingerprints.hashing import Hasher
from proxy.cache.fingerprints.taking import take_fingerprint
from proxy.model import run_steps
from proxy.observe.call import CallObserver
from proxy.observe.record import Admission
from proxy.pipeline.finished import YARDSTICKS
from tests.support.wire import CHAT


def comparisons(*bodies, look_back=LookBack.BLOCKS_AND_TOOL_RUNS):
    """Each request's comparison. A request's index is its call's id."""
    memory, results = Memory(2**26, 0), []
    for index, body in enumerate(bodies):
        observer = CallObserver(Admission(str(index), "route", index), YARDSTICKS)
        run_steps(observer.request("POST", "/v1/messages" if "system" in body else CHAT, {}, [orjson.dumps(body)]))
        prompt = PromptAtHand(run_steps(take_fingerprint(run_steps(observer.prompt()), Hasher(b"key", b"scope"))))
        keys = run_steps(IndexKeys.of(prompt.fingerprint))
        candidates = run_steps(look_up(prompt, keys, memory, 0, look_back))
        run_steps(compare(prompt, candidates))
        comparison = candidates.comparison
        index_keys = run_steps(keys.to_file(comparison.longest.chunks if comparison.longest else 0))
        seen = SeenPrompt(prompt.fingerprint, index, index_keys=index_keys, call_id=str(index))
        memory.waiting.add(seen)
        memory.keep(seen)
        results.append(comparison)
    return results
