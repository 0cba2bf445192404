"""The commands, as processes."""

import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from proxy.cli import main
from proxy.simulator.scenes import SCENES
from tests.support.programs import TOKENPULSE, eventually, records, tokenpulse

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_a_port_in_use_is_one_line(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        ended = subprocess.run([*TOKENPULSE, command, "--port", port], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr.count("\n"), "another --port" in ended.stderr) == (2, 1, True)


@pytest.mark.parametrize(
    ("typed", "ending"),
    [
        ("serve --upstrem x", "--upstrem x; did you mean --upstream?"),
        ("serve --prot=1", "--prot=1; did you mean --port?"),
        ("serve -port 1", "-port 1; did you mean --port?"),
        ("report --sinse 7d calls.db", "--sinse calls.db; did you mean --since?"),
        ("run --fail_on=cache -- true", "--fail_on=cache; did you mean --fail-on?"),
        ("serve --verbose", "--verbose"),
        ("view calls.db port", "port"),
    ],
)
def test_a_stray_argument_gets_its_commands_usage_and_the_nearest_flag(capsys, typed, ending):
    with pytest.raises(SystemExit, match="2"):
        main(typed.split())
    error = capsys.readouterr().err
    assert error.startswith(f"usage: tokenpulse {typed.split()[0]} ")
    assert error.endswith(f"unrecognized arguments: {ending}\n")


def test_the_demo_measures_every_route_and_says_that_it_is_simulated(tmp_path):
    with tokenpulse(tmp_path, "demo") as process:
        eventually(lambda: {call["route"] for call in records(process.url)} == {scene.route for scene in SCENES})
        assert {call["dialect"] for call in records(process.url)} == {"openai-chat", "openai-responses", "anthropic"}
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
    printed = process.output.read_text()
    assert ("simulated" in printed, "ERROR" in printed, "Traceback" in printed) == (True, False, False)


@pytest.mark.slow
def test_the_demos_past_is_added_once_and_reaches_neither_the_metrics_nor_the_log(tmp_path):
    log, pasts = tmp_path / "calls.jsonl", []
    for _ in range(2):
        with tokenpulse(tmp_path, "demo", "--history", tmp_path / "history.db", "--log", log) as demo:
            pasts.append({call["id"] for call in records(demo.url, route="buffered", until="1h")})
            assert "shop-2.3" not in log.read_text()
            lines = httpx.get(f"{demo.url}/metrics", trust_env=False).text.splitlines()
            counts = [float(line.split()[-1]) for line in lines if line.startswith("tokenpulse_") and "_count{" in line]
            assert max(counts, default=0) < 1000
    assert len(pasts[0]) > 150
    assert len(pasts[1]) == pytest.approx(len(pasts[0]), abs=5)
