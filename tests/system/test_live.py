"""The live agent, in its real processes, fed over the bus."""

import asyncio
import json
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.presets import PRESETS
from acorns.protocols.aio import AsyncClient
from acorns.protocols.client import Client
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Cancel, Response, Slept
from acorns.protocols.speech import Word

from harness import (
    ACORNS,
    KNOWN,
    PATIENCE,
    ROOT,
    SPEECH,
    Agent,
    Background,
    acorns,
    clip,
    first,
    is_gone,
    json_lines,
    lesson_csv,
    need,
    pause,
    recognized,
    refusal,
    talk,
    until,
    wav,
)


def test_a_word_taught_live_is_heard_at_once_and_after_a_restart(tmp_path):
    brain = tmp_path / "brain"
    with Agent(brain, "--no-capture", "--preset", "newborn") as agent:
        assert [response.decision for response in agent.play(talk("banana-3"))] == ["unknown"]
        with agent.client.responses(max_age=None) as robot:
            with Background([*ACORNS, "teach", "banana", "--timeout", PATIENCE]) as teach:
                teach.await_log("Listening")
                click = np.concatenate([pause(), np.random.default_rng(0).uniform(-0.5, 0.5, 200), pause()])
                agent.play(click.astype(np.float32))
                agent.say("banana-0")
                assert (teach.line(), teach.wait()) == ("Learned banana: episode 1", 0)
            assert agent.say("banana-3") == ["banana"]
            assert first(robot).decision == "understood"  # the lesson itself was not passed on
        assert "already running" in refusal("run", "--no-capture")
        family = agent.family()
        assert agent.stop() == 0
        assert all(map(is_gone, family))
    assert recognized(brain, "banana-3") == ["banana"]
    with Agent(brain) as agent:
        assert agent.say("banana-3") == ["banana"]


@pytest.mark.parametrize("preset", ["default", "newborn", "reports"])
def test_the_live_processes_and_recognize_commit_the_same_words(preset, tmp_path):
    try:
        PRESETS[preset].ears()
    except EncoderUnavailable:
        need(False, "the encoder")
    acorns("teach", "--from", lesson_csv(tmp_path / "lesson.csv", KNOWN), "--preset", preset)
    samples = np.concatenate([talk("window-3", "kitchen-3"), clip("banana-3"), clip("telephone-3"), talk("banana-1")])
    (offline,) = json_lines("recognize", wav(tmp_path / "talk.wav", samples))
    with Agent(tmp_path / "brain") as agent:
        words = [word for response in agent.play(samples) for word in response.words]
    assert words
    assert [{name: getattr(word, name) for name in offline["words"][0]} for word in words] == offline["words"]


def test_a_file_is_heard_like_a_microphone_and_then_the_agent_stops(brain, tmp_path):
    file = wav(tmp_path / "talk.wav", np.concatenate([talk("window-3"), clip("banana-3")]))
    with Background([*ACORNS, "echo", "word", "--json"]) as echo:
        echo.await_log("Waiting for an agent")
        shown = acorns("run", "--source", file).stdout
        assert [line.split()[2] for line in shown.splitlines()] == ["window", "banana"]
        added = json.loads(echo.line())
    assert (added["topic"], added["state"], added["origin"]) == ("word", "added", "live")


def test_commands_go_through_a_running_agent(agent, tmp_path):
    (status,) = json_lines("status", "--wait", PATIENCE)
    assert [node["name"] for node in status["nodes"]] == ["frontend", "quantizer", "recognizer", "dialogue"]
    assert (status["scene"], status["listening"]) == (False, False)
    assert "no audio is arriving" in acorns("status").stdout
    assert "heard no speech in 0.2 s" in acorns("teach", "ball", "--timeout", 0.2, ok=False).stderr
    acorns("teach", "--from", lesson_csv(tmp_path / "more.csv", ["umbrella"]))
    assert agent.say("umbrella-3", "banana-3") == ["umbrella", "banana"]
    acorns("forget", "banana")
    assert "banana" not in agent.say("banana-3")
    assert len(list((agent.brain / "generations").iterdir())) == 1
    assert "sounds like window" in agent.teach("pane", "window-3").warnings[0]


def test_a_correction_changes_the_next_answer(agent):
    assert agent.say("window-3") == ["window"]
    assert "counter-example" in acorns("correct", "--no").stdout
    assert agent.say("window-3") == []
    assert agent.say("kitchen-0") != ["kitchen"]
    assert acorns("correct", "kitchen").stdout.startswith("Learned kitchen")
    assert agent.say("kitchen-0", "banana-3") == ["kitchen", "banana"]


def test_the_agent_learns_from_a_late_scene_and_sleeps_by_itself(agent):
    camera = Client(agent.brain, name="camera")
    with camera, agent.client.listen("rejected", "slept") as news:
        camera.scene({"umbrella": 1})
        assert "is off" in first(news).reason
        acorns("settings", "--scene")
        assert json_lines("status")[0]["scene"]
        for take, other in enumerate(["window", "banana", "telephone"]):
            (response,) = agent.play(np.concatenate([pause(), clip(f"umbrella-{take}"), pause(1.8)]))
            camera.scene({"umbrella": 0.9, other: 0.9}, response.start_unix, response.end_unix)
            camera.configure()  # by now the scene has arrived
            agent.play(pause(3))
        assert [row["source"] for row in json_lines("words", "--episodes")][9:] == ["camera"] * 3
        first(news, lambda message: isinstance(message, Slept) and message.change == 12)
    agent.client.configure()
    assert agent.say("umbrella-3") == ["umbrella"]


def test_a_wrong_tag_is_doubted_in_the_open_and_can_be_insisted_on(agent, tmp_path):
    lesson = tmp_path / "wrong.csv"
    lesson.write_text(f"audio,tags\n{SPEECH / 'banana-3.opus'},window\n")
    with agent.client.listen("doubt") as doubts:
        shown = acorns("teach", "--from", lesson).stdout
        assert "row 2" in shown and "doubted window; sounds like banana" in shown
        doubt = first(doubts)
    assert (doubt.episode, doubt.given, doubt.believed) == (10, ["window"], ["banana"])
    assert json_lines("words", "--episodes")[-1]["tags"] == ["window"]
    acorns("correct", "--episode", 10, "--yes")
    assert json_lines("words", "--episodes")[-1]["believed"] is None


def test_attention_and_shut_ears(agent):
    with agent.client.listen("utterance", "word", "activations", max_age=None) as heard:
        agent.client.attend(["window"])
        assert agent.say("banana-3", "window-3") == ["window"]
        assert first(heard).state == "started"  # before any recognition
        assert sorted(first(heard, lambda message: hasattr(message, "tags")).tags) == KNOWN
        assert first(heard, lambda message: isinstance(message, Word)).tag == "window"
    agent.client.mute(60)
    assert agent.play(talk("window-3")) == []
    agent.client.mute(0)
    assert agent.say("window-3") == ["window"]


def test_the_asyncio_client(agent):
    async def session():
        async with AsyncClient(agent.brain, patience=PATIENCE) as client, await client.responses(max_age=None) as heard:
            abandoned = asyncio.create_task(client.teach("never", timeout=PATIENCE))
            async with await client.listen("reply") as replies:
                await anext(replies)
                abandoned.cancel()
                assert "cancelled" in await anext(reply.error async for reply in replies if reply.error)
            await client.feed(np.concatenate([pause(1), clip("banana-3")]), end=True)
            response = await asyncio.wait_for(anext(r async for r in heard if isinstance(r, Response)), PATIENCE)
            with pytest.raises(AcornsError, match="not known"):
                await client.forget("never")
            return response, await client.feedback("yes", utterance=response.utterance)

    response, reply = asyncio.run(session())
    assert ([word.tag for word in response.words], reply.tags) == (["banana"], ["banana"])


def test_the_examples_that_subscribe(agent):
    def example(name, *arguments):
        return Background([sys.executable, "-P", ROOT / "examples" / name, *arguments])

    with example("raw_zeromq.py", agent.client.address.url, "kitchen") as raw:
        assert raw.line() == "listening"
        agent.say("kitchen-0")
        while (line := raw.line()) != "done":
            assert line == "working"
        with example("follow_words.py") as words, example("follow_async.py") as responses:
            assert (words.line(), responses.line()) == ("following", "following")
            agent.say("kitchen-0")
            assert (raw.line(), words.line().split()[0], responses.line()) == (
                "kitchen",
                "kitchen",
                "understood kitchen",
            )


def test_the_toy_robot_learns_its_objects():
    with Background([sys.executable, "-P", ROOT / "examples" / "toy_robot.py", "--preset", "newborn"]) as robot:
        lines = [robot.line() for _ in range(10)]
        asleep, stopped, called = (robot.line() for _ in range(3))
        assert robot.wait() == 0
    assert asleep.endswith("waits for its name") and stopped.endswith("halts") and called.endswith("fetches the ball")
    fetched = [line for line in lines[:8] if "fetches" in line and line.split()[-1] in line.partition("The robot")[0]]
    assert len(fetched) >= 6, lines


def test_the_caregiver_shows_its_share_of_bad_scenes_and_scores_the_replies(tmp_path):
    lesson, test = lesson_csv(tmp_path / "a.csv", KNOWN, [0, 1, 2] * 2), lesson_csv(tmp_path / "b.csv", KNOWN, [3])
    options = ["--preset", "newborn", "--missing", 0.1, "--wrong", 0.1, "--seed", 1, "--test", test]
    *turns, score = json_lines("caregiver", lesson, *options)
    assert {turn["scene"] for turn in turns[:18]} == {"right", "missing", "wrong"}
    assert all((turn["shown"] == turn["truth"]) == (turn["scene"] == "right") for turn in turns)
    assert score["exact"]["test"] == pytest.approx(100 * sum(turn["heard"] == turn["truth"] for turn in turns[18:]) / 3)
    assert score["exact"]["test"] > 50


def test_each_node_starts_alone_and_a_client_outlasts_them(brain):
    client = Client(brain, patience=PATIENCE)
    asked = []
    asking = threading.Thread(target=lambda: asked.append(client.configure(wake_seconds=3)))
    asking.start()
    with client.responses(max_age=None) as responses:
        nodes = [
            Background([*ACORNS, "node", name]) for name in ("dialogue", "recognizer", "quantizer", "frontend", "proxy")
        ]
        try:
            acorns("status", "--wait", PATIENCE)
            until(lambda: responses.get(0) or responses.bus.connected)
            client.feed(np.concatenate([pause(1), clip("window-3")]), end=True)
            assert [word.tag for word in first(responses, lambda message: isinstance(message, Response)).words] == [
                "window"
            ]
            asking.join()
        finally:
            codes = [node.stop(signal.SIGTERM) for node in nodes]
    assert (codes, asked[0].wake_seconds) == ([0] * 5, 3)


def test_a_consumer_that_bounds_the_age_gets_a_gap_and_no_stale_command(agent):
    with agent.client.words(max_age=0.05) as words:
        assert agent.say("banana-3") == ["banana"]
        time.sleep(0.1)
        news = list(iter(lambda: words.get(0.2), None))
    assert news and all("was dropped" in gap.reason for gap in news)


@pytest.mark.parametrize("kind", ["command", "raw"])
def test_a_teach_that_was_killed_stores_nothing(agent, kind):
    raw = [sys.executable, "-P", ROOT / "examples" / "raw_zeromq.py", agent.client.address.url, "never"]
    command = raw if kind == "raw" else [*ACORNS, "teach", "never", "--timeout", 600]
    with agent.client.listen("reply", "event", gaps=False) as news, Background(command) as teach:
        for _ in range(2):
            first(news, lambda message: getattr(message, "state", "") == "listening")
        teach.stop(signal.SIGKILL)
        withdrawal = first(news, lambda message: isinstance(getattr(message, "message", None), Cancel))
    assert not withdrawal.message.timed_out
    assert [response.origin for response in agent.play(talk("banana-3"))] == ["live"]
    assert [row["tag"] for row in json_lines("words")] == KNOWN


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_bus_folder_that_others_can_enter_is_refused(brain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("b")
    folder.chmod(0o777)
    assert "only you" in refusal("run", "--no-capture", "--bus", f"ipc://{folder}")
