"""What a serving process does without."""

import subprocess
import sys


def test_serving_imports_no_terminal_library():
    script = "import sys, proxy.cli.serve; print(*{'rich', 'pygments'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"\n"
