"""What protocol.py and link.py in proxy/relay/client rely on inside uvicorn, and wire.py inside uvloop."""

import ast
import hashlib
import inspect
import textwrap
from pathlib import Path

import pytest
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState
from uvloop.loop import SSLProtocol

import proxy
from proxy.relay.client import wire

# The logic that they were written against.
FINGERPRINTS = {
    HttpToolsProtocol: "a5d4df287e72",
    RequestResponseCycle: "8ab9165eea03",
    FlowControl: "34bcc6175187",
    ServerState: "8d1076d42e13",
}


def fingerprint(kind):
    """Of its lines, without indentation, blank lines and those that are comments."""
    lines = (line.strip() for line in textwrap.dedent(inspect.getsource(kind)).splitlines())
    return hashlib.sha256("\n".join(line for line in lines if line and line[0] != "#").encode()).hexdigest()[:12]


@pytest.mark.parametrize("kind", FINGERPRINTS, ids=lambda kind: kind.__name__)
def test_the_classes_that_we_reach_into_are_unchanged(kind):
    assert fingerprint(kind) == FINGERPRINTS[kind], "read uvicorn's change against both modules, then update this"


def test_the_tls_layer_has_the_methods_that_we_extend():
    extended = {name for name in vars(wire._Tls) if not name.startswith("_")}
    assert extended and extended <= set(vars(SSLProtocol))


def imports_uvicorn(path):
    for node in ast.walk(ast.parse(path.read_text())):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", "")]
        if any((name or "").startswith("uvicorn.") for name in names):
            return True
    return False


def test_two_modules_import_its_internals():
    root = Path(proxy.__file__).parent
    importers = [path.relative_to(root).as_posix() for path in root.rglob("*.py") if imports_uvicorn(path)]
    assert sorted(importers) == ["relay/client/link.py", "relay/client/protocol.py"]
