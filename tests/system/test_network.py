"""Several machines, as network namespaces that the test makes; and the bus where there is no ipc."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from acorns.protocols.messages import Gap

from harness import ACORNS, PATIENCE, ROOT, Agent, Background, acorns, first, importing_from, need, refusal, talk, wav

BUS = "tcp://10.77.0.1:7550"


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True, capture_output=True)


@pytest.fixture
def machines():
    """A workstation and a robot, joined by a cable and by nothing else."""
    names = workstation, robot = f"acorns-w{os.getpid()}", f"acorns-r{os.getpid()}"
    made = (
        shutil.which("ip") and subprocess.run(["ip", "netns", "add", workstation], capture_output=True).returncode == 0
    )
    need(made, "the right to make network namespaces")
    try:
        ip("netns", "add", robot)
        ip("-n", workstation, "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", robot)
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "cable")
            ip("-n", name, "link", "set", "cable", "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def has_words(message):
    return getattr(message, "words", None)


def test_capture_on_the_robot_with_the_link_cut_and_restored(machines, brain, tmp_path):
    on_workstation, on_robot = (["ip", "netns", "exec", name] for name in machines)
    acorns("keys", "robot")
    keys = Path(shutil.move(tmp_path / "keys" / "clients" / "robot", tmp_path / "robot"))
    assert not (keys / "server.key_secret").exists()
    remote = ["--bus", BUS, "--keys", keys, "--brain", tmp_path / "none"]
    file = wav(tmp_path / "talk.wav", np.tile(talk("banana-3"), 100))
    with (
        Agent(brain, "--no-capture", "--bus", BUS, prefix=on_workstation) as agent,
        agent.client.responses(max_age=None) as responses,
        Background([*on_robot, *ACORNS, "echo", "response", *remote]) as echo,
        Background([*on_robot, *ACORNS, "node", "capture", "--source", file, *remote]),
    ):
        assert first(responses, has_words).words[0].tag == "banana"
        assert echo.line().startswith("response ")
        echo.log.clear()
        ip("-n", machines[1], "link", "set", "cable", "down")
        echo.await_log("Waiting for an agent")
        assert "no audio is arriving" in acorns("status").stdout
        ip("-n", machines[1], "link", "set", "cable", "up")
        first(responses, lambda message: isinstance(message, Gap) and "audio were lost" in message.reason)
        assert first(responses, has_words).words[0].tag == "banana"
        assert "capture" in acorns("status", "--wait", PATIENCE, *remote, prefix=on_robot).stdout

        (tmp_path / "keys" / "authorized" / "robot.key").unlink()
        assert "no agent is running" in refusal("status", *remote, prefix=on_robot)


def test_without_ipc_the_bus_is_on_loopback_with_a_key(brain, tmp_path):
    """As on Windows, whose ZeroMQ says that it has no ipc."""
    (tmp_path / "sitecustomize.py").write_text("import zmq\nzmq.has = lambda what: what != 'ipc'\n")
    windows = importing_from(tmp_path)
    with Background([*ACORNS, "run", "--no-capture"], env=windows) as agent:
        agent.await_log("no audio is arriving")
        assert '"bus": "tcp://127.0.0.1:' in acorns("status", "--wait", PATIENCE, "--json", env=windows).stdout
        acorns("keys", "--keys", tmp_path / "stranger")
        shutil.copy(tmp_path / "keys" / "server.key", tmp_path / "stranger")
        assert "no agent is running" in refusal("status", "--keys", tmp_path / "stranger", env=windows)


def test_the_systemd_units_are_valid(tmp_path):
    need(shutil.which("systemd-analyze"), "systemd")
    units = [tmp_path / name for name in ("acorns.service", "acorns-act.service")]
    for unit in units:
        text = (ROOT / "examples" / unit.name).read_text()
        unit.write_text(text.replace("%h/acorns/.venv/bin/acorns", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "acorns" in line]) == (0, [])
