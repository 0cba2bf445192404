"""Show what saved requests do to a prompt cache. Exits 1 if they pay again for text that they could reuse."""

import json
import sys
from argparse import Namespace

from proxy.cli.explain.printing import as_json, describe
from proxy.cli.explain.prompts import read_prompts
from proxy.cli.explain.result import result_of
from proxy.dialects import DIALECTS, gemini

# Where dialects share a name, the first is meant, but "gemini" means generateContent.
DIALECTS_BY_NAME = {dialect.name: dialect for dialect in reversed(DIALECTS) if dialect.lay_out}
DIALECTS_BY_NAME["gemini"] = gemini.DIALECT


def run(options: Namespace) -> int:
    result = result_of(read_prompts(options.files, DIALECTS_BY_NAME.get(options.dialect)))
    output = json.dumps(as_json(result), indent=2) if options.json else describe(result)
    # An excerpt may hold any character, and the terminal may not.
    encoding = sys.stdout.encoding or "utf-8"
    print(output.encode(encoding, "backslashreplace").decode(encoding))
    return int(result.main.broken)
