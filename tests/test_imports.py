"""What our processes do without, and that a program which imports `proxy` loses nothing by it."""

import subprocess
import sys

import pytest

STARTS = {
    "command": "from proxy.cli import main; main(['serve', '--config', '/absent.toml'])",
    "worker": "import proxy.runtime.workers.__main__",
    "span exporter": "import proxy.export.spans.__main__",
}


def printed_by(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stdout.split()


@pytest.mark.parametrize("process", STARTS)
def test_serving_imports_no_terminal_library(process):
    script = f"import sys; {STARTS[process]}; print(*{{'httpx', 'rich', 'pygments'}} & sys.modules.keys())"
    assert printed_by(script) == ["httpx"]


def test_importing_the_package_leaves_httpx_whole():
    script = "import sys, proxy.cli, proxy.settings.schema, httpx; print(None in sys.modules.values(), httpx.main.name)"
    assert printed_by(script) == ["False", "main"]
