"""Real PyAudio, on real sound servers that have no sound card."""

import json
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from acorns.protocols.lessons import read_lesson
from acorns.protocols.messages import Gap, Reply, Response, Teach
from acorns.protocols.speech import RATE

import sound_server
from harness import (
    ACORNS,
    PATIENCE,
    ROOT,
    Agent,
    Background,
    acorns,
    clip,
    first,
    json_lines,
    need,
    pause,
    refusal,
    until,
)

REAL_SPEECH = ROOT.parent / "shared" / "speech"


def is_response(message):
    return isinstance(message, Response)


def utter(pulse, word):
    """A synthetic word by its name, or samples."""
    pulse.play(np.concatenate([pause(1.2), clip(word) if isinstance(word, str) else word, pause(1)]))


def hear(agent, pulse, word):
    """The tags heard when the word is said. A loaded sound server may lose audio; then it is said again."""
    with agent.client.responses(max_age=None) as responses:
        for _ in range(5):
            utter(pulse, word)
            if is_response(message := responses.get(10)) and message.words:
                return [word.tag for word in message.words]
    return []


def problem(agent, node):
    return found[node].problem if (found := agent.status()) else ""


def test_teach_by_microphone_and_a_subscriber_hears_another_recording(pulse, tmp_path):
    with Agent(tmp_path / "brain", "--device", "vmic", "--preset", "newborn", env=pulse.env) as agent:
        with Background([*ACORNS, "teach", "banana", "--timeout", PATIENCE]) as teach:
            teach.await_log("Listening")
            utter(pulse, "banana-0")
            assert teach.line() == "Learned banana: episode 1"
        with Background([*ACORNS, "echo", "word", "--json"]) as echo, agent.client.listen() as watcher:
            until(lambda: watcher.get(0) or watcher.bus.present("echo"))
            assert hear(agent, pulse, "banana-3") == ["banana"]
            while (word := json.loads(echo.line()))["state"] != "committed":
                pass
        assert word["tag"] == "banana"
        assert [node["name"] for node in json_lines("status")[0]["nodes"]][:2] == ["capture", "frontend"]
    assert not [line for line in agent.log if "ALSA" in line or "jack" in line.lower()]


def test_devices(pulse, tmp_path):
    listed = acorns("devices", env=pulse.env)
    assert "vmic" in listed.stdout and listed.stderr == ""
    assert "no microphone named 'nope'" in refusal("run", "--device", "nope", env=pulse.env)
    assert not (tmp_path / "brain").exists()
    talking = threading.Thread(target=pulse.play, args=(np.tile(np.concatenate([clip("banana-0"), pause(0.5)]), 5),))
    talking.start()
    (result,) = json_lines("devices", "--test", "--device", "vmic", env=pulse.env)
    talking.join()
    assert result["level_db"] > result["noise_db"] + 20


def test_a_sound_server_is_asked_to_resample_but_alsa_is_not(pulse):
    with Path(pulse.env["HOME"], ".asoundrc").open("a") as settings:
        settings.write("pcm.plugged { type plug; slave { pcm vmic; channels 1; rate 48000 } }\n")
    code = """
from acorns.nodes.sound import portaudio as p
with p.portaudio() as system:
    print(*(p.recording_rate(system, p.find_device(p.list_devices(system), name)) for name in ("vmic", "plugged")))
"""
    assert subprocess.check_output([*ACORNS[:2], "-c", code], env=pulse.env).split() == [b"16000", b"48000"]


def test_a_microphone_that_is_silent_stalls_vanishes_or_is_swapped(pulse, brain):
    with Agent(brain, "--device", "vmic", env=pulse.env) as agent:
        until(lambda: "all zeros" in problem(agent, "frontend"))
        assert not json_lines("status")[0]["listening"]

        pulse.control("suspend-sink", "mic", "1")
        until(lambda: problem(agent, "capture"))
        assert "Not listening" in acorns("status", ok=False).stdout
        pulse.control("suspend-sink", "mic", "0")
        agent.wait_ready()
        assert hear(agent, pulse, "window-3") == ["window"]

        pulse.stop()
        until(lambda: problem(agent, "capture"))
        pulse.start()
        agent.wait_ready()
        assert hear(agent, pulse, "banana-3") == ["banana"]

        until(lambda: agent.status()["capture"].detail.get("route") == "mic.monitor")
        with agent.client.listen() as gaps:
            (module,) = (
                line for line in pulse.control("list", "short", "modules").stdout.splitlines() if "=mic" in line
            )
            pulse.control("unload-module", module.split()[0])
            assert "to spk.monitor" in first(gaps, lambda gap: isinstance(gap, Gap) and "moved" in gap.reason).reason
            pulse.control("set-default-source", "spk.monitor")  # the server itself returns to its default one
            pulse.control("load-module", *module.split()[1:])
            assert "to mic.monitor" in first(gaps, lambda gap: "moved" in gap.reason).reason
        assert hear(agent, pulse, "window-3") == ["window"]


def test_it_learns_and_hears_real_speech(pulse, tmp_path):
    """Three Arabic words, each taught by two takes and heard in a third, with the default preset."""
    need(REAL_SPEECH.is_dir(), "the recordings in ../shared/speech")
    task, tags = REAL_SPEECH / "tasks" / "own-voice-3", ["no", "receive", "one"]
    lesson, test = (read_lesson(task / f"s1.{part}.csv") for part in ("teach", "test"))

    def takes(rows, tag):
        return [row.example().samples for row in rows if row.cells["tags"] == tag]

    def teach(tag, samples):
        """A loaded sound server may lose audio; then it is said again."""
        listening = threading.Event()
        with ThreadPoolExecutor(1) as teacher:
            taught = teacher.submit(
                agent.client.request, Teach([tag], PATIENCE), lambda news: isinstance(news, Reply) and listening.set()
            )
            assert listening.wait(PATIENCE)
            while not taught.done():
                pulse.play(np.concatenate([pause(0.6), samples, pause(0.8)]))
                wait([taught], 10)
            taught.result()

    with Agent(tmp_path / "brain", "--device", "vmic", env=pulse.env) as agent:
        for tag in tags:
            for samples in takes(lesson, tag)[:2]:
                teach(tag, samples)
        assert [hear(agent, pulse, takes(test, tag)[0]) for tag in tags] == [[tag] for tag in tags]


def test_it_answers_aloud_and_does_not_hear_itself(pulse, brain):
    """Its speaker plays straight into its microphone, and the word that it repeats is one that it always hears."""
    acorns("settings", "--always", "window")
    with Agent(brain, "--device", "vmic", "--speak", "vloop", env=pulse.env) as agent:
        with agent.client.listen("response", "mute", "audio", max_age=None, gaps=False) as news:
            pulse.play(np.concatenate([np.zeros(16000), clip("window-3")]))
            assert [word.tag for word in first(news, is_response).words] == ["window"]
            first(news, lambda message: hasattr(message, "seconds"))
            answer = []
            while not hasattr(message := first(news), "seconds"):
                answer.append(message)
            after = [first(news) for _ in range(12)]
        assert not [message for message in answer + after if is_response(message)]
        assert max(np.abs(message.samples).max(initial=0) for message in answer) > 0.3


def test_a_device_that_takes_only_48_khz(brain, real_time):
    need(sound_server.AVAILABLE and shutil.which("jackd"), "PyAudio and JACK")
    with tempfile.TemporaryDirectory() as home:
        name = Path(home).name
        env = sound_server.private_home(home) | {"JACK_DEFAULT_SERVER": name, "JACK_NO_AUDIO_RESERVATION": "1"}
        env["JACK_NO_START_SERVER"] = "1"
        ports = "capture_ports {0 system:monitor_1 1 system:monitor_2} "
        ports += "playback_ports {0 system:playback_1 1 system:playback_2}"
        Path(home, ".asoundrc").write_text(
            f"pcm.only48 {{ type lfloat; slave {{ format FLOAT_LE; pcm {{ type jack; {ports} }} }} }}"
        )
        server = [
            "jackd",
            "-n",
            name,
            "--no-realtime",
            "-d",
            "dummy",
            "-r",
            "48000",
            "-p",
            "4096",
            "-C",
            "2",
            "-P",
            "2",
            "-m",
        ]
        with Background(server, env=env) as jack, ExitStack() as stack:
            stack.callback(jack.process.wait, 10)
            stack.callback(jack.process.terminate)  # killed, it would keep one of JACK's eight places for good
            rates = until(lambda: [d["rate"] for d in json_lines("devices", env=env) if d["name"] == "only48"])
            assert rates == [48000]
            with Agent(brain, "--device", "only48", "--channel", "2", env=env) as agent:
                assert hear(agent, JackSpeaker(env), "telephone-3") == ["telephone"]


class JackSpeaker:
    CODE = """
import sys, numpy
from acorns.nodes.sound import portaudio as p
with p.portaudio() as system:
    device = p.find_device(p.list_devices(system), "only48", output=True)
    p.play(system, device, numpy.frombuffer(sys.stdin.buffer.read(), "f4"))
"""

    def __init__(self, env):
        self.env = env

    def play(self, samples):
        subprocess.run(
            [*ACORNS[:2], "-c", self.CODE], input=samples.tobytes(), env=self.env, capture_output=True, check=True
        )


def test_a_stop_is_heard_asleep_muted_and_over_its_own_playback_and_a_command_in_one_breath(pulse, brain):
    played = np.concatenate([clip(f"{word}-{take}") for take in (0, 1) for word in ("banana", "window")])
    in_the_air = 0.7 * played + np.pad(clip("banana-3"), (int(2.7 * RATE), len(played)))[: len(played)]
    acorns("settings", "--wake", "window", "telephone", "--always", "banana")
    with Agent(brain, "--device", "vmic", env=pulse.env) as agent, agent.client.responses() as responses:
        for _ in range(5):  # a loaded sound server may lose audio
            agent.client.mute(30)
            pulse.play(
                np.concatenate([pause(0.5), in_the_air, pause(1)]),
                starting=lambda: agent.client.playing(played, time.time() + 0.5),
            )
            agent.client.mute(0)
            if is_response(stopped := responses.get(5)):
                break
        assert ([word.tag for word in stopped.words], stopped.attending) == (["banana"], False)
        assert responses.get(0) is None
        agent.client.configure(always=[])
        assert hear(agent, pulse, np.concatenate([clip("telephone-3")[: -RATE // 4], clip("banana-3")[RATE // 5 :]]))
        called = first(responses, is_response)
        assert (called.wake, [word.tag for word in called.commands[0].words]) == ("telephone", ["banana"])
