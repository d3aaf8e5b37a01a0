"""Kills, garbage, a starved processor and a full disk, on the real processes."""

import os
import shutil
import signal
import subprocess
import sys
import time

import msgpack
import numpy as np
import psutil
import pytest
import zmq

from acorns.protocols.bus import Bus
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES, STALE_SECONDS
from acorns.protocols.messages import Audio, Gap, Level, Rejected
from acorns.protocols.speech import RATE, Codebook, Features, Labels, Utterance
from acorns.protocols.steps import FeatureStep, LabelStep
from acorns.protocols.topics import TOPICS

from hangs import hang, is_node
from harness import Agent, acorns, clip, contents, first, is_gone, json_lines, need, pause, recognized, talk, until, wav
from kills import kill_while_teaching


def kill(agent, name):
    pid = agent.pid(name)
    os.kill(pid, signal.SIGKILL)
    until(lambda: agent.process.poll() is not None or agent.pid(name) not in (pid, 0), f"a new {name}")


def test_every_node_comes_back_and_the_gap_is_reported(agent):
    with agent.client.listen() as gaps:
        for name in ("frontend", "quantizer", "recognizer", "dialogue", "proxy"):
            kill(agent, name)
            agent.wait_ready()
            reason = "link to the agent went down" if name == "proxy" else f"{name} was killed by signal 9"
            first(gaps, lambda gap, reason=reason: reason in gap.reason)
            assert agent.say("banana-3") == ["banana"]
    starts = [response.start for response in agent.responses]
    assert starts == sorted(starts)
    family = agent.family()
    agent.stop(signal.SIGKILL)
    until(lambda: all(map(is_gone, family)), "the orphans to end")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a forker")
def test_the_nodes_outlive_their_forker_and_a_new_one_restarts_them(agent):
    before = agent.family()
    (forker,) = psutil.Process(agent.process.pid).children()
    forker.kill()
    assert agent.say("banana-3") == ["banana"]
    assert not any(is_gone(process) for process in before if process != forker)
    kill(agent, "recognizer")
    agent.wait_ready()
    assert agent.say("banana-3") == ["banana"]
    family = before + agent.family()
    agent.stop(signal.SIGKILL)
    until(lambda: all(map(is_gone, family)), "the orphans to end")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a forker")
@pytest.mark.parametrize("names", [("quantizer", "recognizer"), ("forker", "proxy", "frontend", "dialogue", "sleep")])
def test_any_set_of_hung_processes_comes_back(agent, names):
    hung = hang(agent, names)
    until(lambda: all(map(is_gone, hung)), "the hung processes to be ended")
    agent.wait_ready()
    assert agent.say("banana-3") == ["banana"]
    if "proxy" not in names:
        assert [node["restarts"] for node in json_lines("status")[0]["nodes"]] == [0, 1, 1, 0]


def test_a_hung_sleep_is_replaced(agent):
    (worker,) = hang(agent, ["sleep"])
    assert agent.client.sleep().slept
    assert is_gone(worker)


def test_a_mute_is_shown_and_outlasts_restarts(agent):
    assert agent.say("banana-3") == ["banana"]
    agent.client.mute(60)
    for name in ("dialogue", "frontend"):
        kill(agent, name)
        agent.wait_ready()
        assert agent.play(talk("banana-3")) == []
    assert acorns("status").stdout.startswith("Not listening: muted by client")
    agent.client.mute(0)
    assert "muted" not in agent.status()["frontend"].problem
    assert agent.say("banana-3") == ["banana"]


def test_an_outage_is_as_long_as_the_clock_says(agent):
    with agent.client.listen() as gaps:
        for sample, unix in ((5 * RATE, now := time.time()), (0, now + 9)):  # a source that has started anew
            agent.player.send(Audio(sample, unix, pause(1)))
        assert first(gaps).reason == "8.0 s of audio were lost"


def test_a_killed_capture_goes_on_in_its_file(brain, tmp_path):
    file = wav(tmp_path / "talk.wav", np.tile(talk("banana-3"), 60))
    with Agent(brain, "--source", file) as agent, agent.client.responses(max_age=None) as responses:
        before = first(responses, lambda message: getattr(message, "words", None))
        kill(agent, "capture")
        first(responses, lambda message: isinstance(message, Gap) and message.node == "capture")
        assert first(responses, lambda message: getattr(message, "words", None)).start > before.start


def test_restarts_are_capped(agent):
    for _ in range(6):
        family = agent.family()
        (dialogue,) = until(lambda: [child for child in agent.family() if is_node(child, "dialogue")])
        dialogue.kill()
        until(lambda process=dialogue: is_gone(process))
    assert agent.wait() == 1
    assert "giving up" in agent.log[-1]
    assert all(map(is_gone, family))


def test_acknowledged_lessons_outlast_kills(brain):
    acknowledged, lost = kill_while_teaching(brain, kills=6, seed=0)
    assert acknowledged and lost == []
    assert "banana" in json_lines("recognize", wav(brain.with_name("a.wav"), clip("banana-3")))[0]["scores"]


def test_a_damaged_model_is_rebuilt_before_the_agent_says_it_is_ready(brain):
    for path in (brain / "generations").iterdir():
        path.write_bytes(b"damaged")
    with Agent(brain) as agent:
        assert agent.say("banana-3") == ["banana"]


def test_garbage_is_dropped_counted_and_explained(agent):
    assert agent.say("window-3") == ["window"]
    address, chance = agent.client.address, np.random.default_rng(0)
    with Bus(address, "vandal") as bus, agent.client.listen("rejected", gaps=False) as rejections:
        assert bus.wait_connected(60)
        outlet: zmq.Socket = bus.sockets[0]

        def send(topic, body, version=1):
            outlet.send_multipart(
                [topic, msgpack.packb({"v": version, "source": "vandal", "run": "r", "seq": 0, "body": body})]
            )

        send(b"feedback", {"id": "mine", "verdict": "perhaps"})
        assert first(rejections) == Rejected("feedback", "vandal", "verdict: expected one of yes, no", "mine")
        nan = {"dtype": "<f4", "shape": [800], "data": np.full(800, np.nan, "<f4").tobytes()}
        send(b"audio", {"sample": 0, "unix": 0.0, "samples": nan})
        send(b"scene", {"tags": {"a": 1}, "start_unix": 0, "end_unix": 1}, version=2)
        outlet.send_multipart([b"audio", bytes(MAX_MESSAGE_BYTES + 1)])
        for topic in TOPICS:
            outlet.send(topic.encode())
            outlet.send_multipart([topic.encode(), chance.bytes(100)])
        started, rows = Utterance(5, "started", 5), np.ones((4, 7), np.float32)
        bus.publish(FeatureStep(5, 0.0, [started, Features(5, 0, rows), Features(5, 4, rows[0])]))
        bus.publish(
            LabelStep(5, 0.0, [Codebook(rows, rows), started, Labels(5, 0, 255 * rows.astype(np.uint8), rows[0])])
        )
        until(
            lambda: all(
                agent.status()[name].rejected >= 2 for name in ("frontend", "quantizer", "recognizer", "dialogue")
            )
        )
    assert agent.say("window-3") == ["window"]
    assert [node["restarts"] for node in json_lines("status")[0]["nodes"]] == [0] * 4


def test_a_starved_agent_drops_late_commands_and_says_so(agent):
    """The audio is as late as if the frontend had not been given the processor for a while."""
    samples = talk("banana-3")
    with agent.client.listen("word", "response", max_age=None) as news:
        late = time.time() - STALE_SECONDS - len(samples) / RATE
        for start in range(0, len(samples), RATE):
            agent.player.send(Audio(start, late + start / RATE, samples[start : start + RATE]))
        agent.player.settle()
        heard = list(iter(lambda: news.get(0.5), None))
    assert heard and all(isinstance(gap, Gap) and "too late" in gap.reason for gap in heard)
    assert agent.say("banana-3") == ["banana"]


def test_a_stuck_subscriber_has_a_bounded_queue_and_learns_what_it_lost(agent):
    with agent.client.listen("level") as stuck, Bus(agent.client.address, "flood") as bus:
        until(lambda: bus.receive(0.05) or bus.wanted("level"))
        for _ in range(20_000):
            bus.publish(Level(0, 0, False))
        kept = list(iter(lambda: stuck.get(0.5), None))
        bus.publish(Level(1, 1, True))
        assert len(kept) < 20_000
        assert any(isinstance(message, Gap) and "were lost" in message.reason for message in [*kept, first(stuck)])


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounted = (
        os.name == "posix" and subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "none", disk]).returncode == 0
    )
    need(mounted, "the right to mount a file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("derived", [True, False])
def test_forget_works_on_a_full_disk(small_disk, brain, derived):
    folder = small_disk / "brain"
    shutil.copytree(brain, folder, ignore=None if derived else shutil.ignore_patterns("cache", "generations"))
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(48 * 2**20))
    assert "erased 3 episodes" in acorns("forget", "banana", "--brain", folder).stdout
    left = b"".join(contents(folder).values())
    assert b"banana" not in left and clip("banana-0").tobytes()[20000:20064] not in left
    assert recognized(folder, "window-3") == ["window"]


def test_a_full_disk_refuses_the_lesson_and_loses_nothing(small_disk, brain):
    subprocess.run(["cp", "-a", brain, small_disk], check=True)
    with Agent(small_disk / "brain") as agent:
        with pytest.raises(OSError, match="No space"):
            (small_disk / "ballast").write_bytes(bytes(48 * 2**20))
        with pytest.raises(AcornsError, match="full"):
            agent.teach("kitchen", "kitchen-0")
        assert "No space left" in acorns("sleep", "--brain", agent.brain, ok=False).stderr
        agent.play(pause())
        assert agent.say("banana-3") == ["banana"]
        (small_disk / "ballast").unlink()
        assert agent.teach("kitchen", "kitchen-0").episodes == [10]
    assert recognized(agent.brain, "window-3") == ["window"]
