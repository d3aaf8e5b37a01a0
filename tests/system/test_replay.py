import json
import signal

import numpy as np
import pytest

from acorns.agent.brain.checkpoint import MADE_BY
from acorns.protocols.address import Address
from acorns.protocols.audio import read_audio
from acorns.protocols.bus import Bus
from acorns.protocols.client import Client
from acorns.protocols.codec import jsonable, pack
from acorns.protocols.messages import Response, Scene
from acorns.protocols.recording import Recording, RecordingWriter
from acorns.protocols.speech import RATE
from acorns.protocols.steps import Part

from harness import (
    ACORNS,
    Agent,
    Background,
    acorns,
    clip,
    contents,
    first,
    json_lines,
    pause,
    refusal,
    talk,
    until,
    wav,
)


def recorder(agent, path, *options):
    """A running `acorns record` that has its checkpoint."""
    with agent.client.listen("checkpoint") as parts:
        process = Background([*ACORNS, "record", path, *options])
        until(lambda: agent.play(pause(0.2)) or getattr(parts.get(0.1), "last", False))
    return process


def essence(responses):
    """All of each response but its origin, which tells a replay from life."""

    def stripped(fields):
        return {name: value for name, value in fields.items() if name not in ("origin", "topic", "header")}

    return json.loads(json.dumps(responses, default=jsonable), object_hook=stripped)


def tags(responses):
    return [word["tag"] for response in responses for word in response["words"]]


def test_a_replay_repeats_a_run_with_its_lessons_and_sleeps(agent, tmp_path):
    path = tmp_path / "run.mcap"
    agent.client.configure(scene=True)
    agent.say("banana-3", "kitchen-3")  # so that the checkpoint has a past
    with recorder(agent, path) as recording:
        agent.responses.clear()
        agent.say("kitchen-3")
        agent.client.feedback(tags=["cook"])
        agent.say("kitchen-3", "window-3")
        agent.teach("umbrella", "umbrella-0")
        agent.say("umbrella-0")
        agent.player.bus.publish(Scene({"umbrella": 1.0}, agent.player.unix, agent.player.unix + 3))
        agent.say("umbrella-1", "telephone-3")
        agent.client.sleep()
        agent.say("umbrella-3")
        agent.client.attend(["umbrella", "banana"])
        agent.client.forget("banana")
        agent.say("banana-3", "window-3", "umbrella-2")
        agent.client.configure()
        assert recording.stop() == 0
    live = essence(agent.responses)
    agent.stop()
    before = contents(agent.brain)
    assert {"cook", "umbrella"} <= set(tags(live))

    replayed = json_lines("replay", path, "--speed", "max")
    assert {response["origin"] for response in replayed} == {"replay", "lesson"}
    assert essence(replayed) == live
    late = essence(json_lines("replay", path, "--speed", 10, "--start", 15))
    assert 0 < len(late) < len(live) and late == live[-len(late) :]
    assert contents(agent.brain) == before

    (summary,) = json_lines("summary", path)
    assert (summary["has_brain"], summary["cut_off"], sum(summary["responses"].values())) == (False, False, len(live))
    for name in ("out.wav", "out.jsonl", "out.txt"):
        acorns("convert", path, tmp_path / name)
    audio = read_audio(tmp_path / "out.wav", 600)
    assert len(audio) / RATE == pytest.approx(summary["audio_seconds"])
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert essence([line for line in lines if line["topic"] == "response"]) == live
    labels = [line.split("\t") for line in (tmp_path / "out.txt").read_text().splitlines()]
    assert [tag for _, _, tag in labels] == tags(live)
    assert all(audio[int(float(start) * RATE) : int(float(end) * RATE)].std() > 0.01 for start, end, _ in labels)

    other = tmp_path / "other"
    acorns("replay", path, "--speed", "max", "--learn", "--brain", other, "--preset", "newborn")
    assert [row["tag"] for row in json_lines("words", "--brain", other)] == ["cook", "umbrella"]


def test_in_a_replay_a_sleep_takes_effect_no_sooner_than_it_did(tmp_path):
    path = tmp_path / "run.mcap"
    with Agent(tmp_path / "brain", "--no-capture", "--preset", "newborn") as agent, recorder(agent, path) as recording:
        agent.teach("banana", "banana-0")
        agent.say("banana-3")
        agent.client.sleep()
        agent.say("banana-3")
        agent.client.configure()
        assert recording.stop() == 0
    assert essence(json_lines("replay", path, "--speed", "max")) == essence(agent.responses)


def test_a_recording_holds_no_earlier_audio_and_a_brain_only_if_asked(agent, tmp_path):
    earlier = np.random.default_rng(1).normal(0, 5e-4, RATE).astype(np.float32)
    secrets = {"taught": clip("banana-0")[8000:8016], "said": clip("kitchen-3")[8000:8016], "last": earlier[-16:]}

    def leaks(path):
        messages = [envelope.message for envelope in Recording(path).read()]
        held = b"".join(message.data if isinstance(message, Part) else pack(message) for message in messages)
        return [name for name, samples in secrets.items() if samples.tobytes() in held]

    for name, options in (("plain", []), ("whole", ["--with-brain"])):
        agent.say("kitchen-3")
        agent.play(earlier)
        with recorder(agent, tmp_path / name, *options) as recording:
            agent.say("window-3")
            assert recording.stop() == 0
    assert (leaks(tmp_path / "plain"), leaks(tmp_path / "whole")) == ([], ["taught"])
    agent.say("kitchen-3")
    agent.play(earlier)
    acorns("record", tmp_path / "last", "--last")
    assert leaks(tmp_path / "last") == ["said", "last"]

    with RecordingWriter(tmp_path / "other") as writer:
        for envelope in Recording(tmp_path / "plain").read():
            if getattr(envelope.message, "name", "") == MADE_BY:
                envelope.message.data = b"other ears"
            writer.write(envelope)
    done = acorns("replay", tmp_path / "other", "--speed", "max")
    assert "playing it on yours" in done.stderr and "window" in done.stdout


def test_a_killed_recording_plays_and_the_last_seconds_can_be_saved(agent, tmp_path):
    path = tmp_path / "killed.mcap"
    with recorder(agent, path) as recording:
        agent.say("window-3")
        until(lambda: json_lines("summary", path)[0]["responses"])
        recording.stop(signal.SIGKILL)
    assert "exists already" in refusal("record", path)
    done = acorns("replay", path, "--speed", "max")
    assert "was cut off" in done.stderr and "window" in done.stdout

    agent.play(pause(30))
    agent.say("banana-3")
    acorns("record", tmp_path / "last.mcap", "--last")
    (summary,) = json_lines("summary", tmp_path / "last.mcap")
    assert (round(summary["audio_seconds"]), summary["words"]) == (30, {"banana": 1})
    assert tags(json_lines("replay", tmp_path / "last.mcap", "--speed", "max")) == ["banana"]


def test_a_flat_out_replay_of_audio_loses_nothing_to_a_stuck_subscriber(brain, tmp_path, tmp_path_factory):
    file = wav(tmp_path / "talk.wav", np.tile(talk("banana-3", "window-3"), 30))
    bus = f"ipc://{tmp_path_factory.mktemp('b')}"
    with Bus(Address(bus), "stuck", ["audio", "features", "labels", "heard", "activations"]) as stuck:
        stuck.sockets[1].rcvhwm = 1
        client = Client(bus=bus, name="follower")
        with client.responses(["replay"], max_age=None) as follower, client.responses(max_age=None) as robot:
            replayed = json_lines("replay", file, "--speed", "max", "--bus", bus, "--wait-for", "follower")
            followed = [first(follower, lambda message: isinstance(message, Response)) for _ in replayed]
            assert not isinstance(robot.get(0.2), Response)
    (offline,) = json_lines("recognize", file)
    assert [
        [word[name] for name in ("tag", "start", "end", "confidence")] for r in replayed for word in r["words"]
    ] == [list(word.values()) for word in offline["words"]]
    assert (len(replayed), essence(followed)) == (60, essence(replayed))
