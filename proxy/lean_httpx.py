"""Importing this before httpx keeps httpx's own command line out of the process.

Wherever rich is installed, httpx imports that command line, and rich and Pygments with it: 5 MB. This makes the import
fail, which httpx expects. It affects the whole process, so only the entry points of our own processes import it.
"""

import sys

sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
