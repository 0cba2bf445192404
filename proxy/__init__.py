"""The implementation of tokenpulse. Internal: nothing here is a public Python interface."""

import sys

# Wherever rich is installed, httpx imports its own command line, and rich and Pygments with it: 5 MB in every process.
# This makes that import fail, which httpx expects.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
