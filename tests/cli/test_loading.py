import subprocess
import sys

import pytest

from proxy.cli import COMMANDS
from proxy.cli.explain import DIALECTS_BY_NAME
from proxy.cli.flags import quoted
from proxy.cli.run.faults import FINDING_KINDS
from proxy.diagnose.analysis import BY_FIELDS
from proxy.probe.target import ENDPOINTS
from proxy.replay.address import DEFAULT_KEY_VARIABLE
from proxy.replay.trace.mooncake import BLOCK_TOKENS

LIST_MODULES = """import sys
at_start = set(sys.modules)
from proxy.cli import main
try:
    sys.exit(main(sys.argv[1:]))
finally:
    print(*(name for name in sys.modules.keys() - at_start if sys.modules[name]), file=sys.stderr)"""


LIGHT_MODULES = ("proxy.cli.flags", "proxy.errors", "proxy.model")


def modules_after(*arguments):
    done = subprocess.run([sys.executable, "-c", LIST_MODULES, *arguments], capture_output=True, text=True)
    return done, set(done.stderr.splitlines()[-1].split())


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_imports_nothing_heavy(command):
    done, modules = modules_after(*command, "--help")
    assert (done.returncode, done.stdout.split()[: 2 + len(command)]) == (0, ["usage:", "tokenpulse", *command])
    beyond_python = {name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {name for name in beyond_python if not name.startswith(LIGHT_MODULES)} == {"proxy", "proxy.cli"}
    assert not modules & {"asyncio", "ssl", "sqlite3", "importlib.metadata"}


def test_only_the_chosen_command_is_imported(tmp_path):
    done, modules = modules_after("report", str(tmp_path / "absent.jsonl"))
    assert [name for name in COMMANDS if f"proxy.cli.{name}" in modules] == ["report"]
    assert (done.returncode, "fastapi" in modules) == (2, False)


def test_what_the_help_quotes_is_what_the_commands_use():
    assert {name: value for name, value in vars(quoted).items() if name.isupper()} == {
        "BLOCK_TOKENS": BLOCK_TOKENS,
        "BY_FIELDS": BY_FIELDS,
        "DEFAULT_KEY_VARIABLE": DEFAULT_KEY_VARIABLE,
        "EXPLAINED_DIALECTS": tuple(sorted(DIALECTS_BY_NAME)),
        "FINDING_KINDS": tuple(FINDING_KINDS),
        "PROBED_DIALECTS": tuple(sorted(ENDPOINTS)),
    }
