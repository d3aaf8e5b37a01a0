"""The ROS 2 bridge, against Eclipse Cyclone DDS in network namespaces, under the names that ROS 2 uses on the wire."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest
import soxr

from acorns.agent.brain import Brain
from acorns.launch.cli import build_parser
from acorns.nodes.bridges.ros import inputs
from acorns.nodes.bridges.ros.names import NodeNames
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Command
from acorns.protocols.speech import RATE, Word

from harness import ACORNS, PATIENCE, ROOT, Agent, Background, clip, need, pause, until
from namespaces import ADDRESSES, cabled

HASHES = {  # from the C code that ROS generates for each
    "std_msgs/msg/String": "df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18",
    "audio_common_msgs/msg/AudioData": "a9742fba1567e649bbdba6ae034a72c7ef129b97c7a4da50fd2f3e1bfd8ffa86",
    "rmw_dds_common/msg/ParticipantEntitiesInfo": "91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e",
}
KNOCK = """
import socket, sys
for port in (7410, 7411):  # the bridge's; the node beside it takes any free ones
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.settimeout(30)
        probe.connect((sys.argv[1], port))
        probe.send(b"hello")
        try:
            probe.recv(1)
        except ConnectionRefusedError:
            print("closed")
"""


@pytest.fixture(autouse=True)
def _dds(monkeypatch):
    need(importlib.util.find_spec("cyclonedds"), "cyclonedds")
    for name in ("ROS_DISTRO", "ROS_DOMAIN_ID", "AMENT_PREFIX_PATH", "CYCLONEDDS_URI"):
        monkeypatch.delenv(name, raising=False)


class Robot(Background):
    def __init__(self, machine, *setup):
        super().__init__([*machine, sys.executable, ROOT / "tests/support/ros_node.py", *setup], stdin=subprocess.PIPE)
        self._got = defaultdict(list)

    def send(self, topic, data):
        print(json.dumps([topic, data]), file=self.process.stdin, flush=True)

    def next(self, topic, wanted=lambda _: True):
        while True:
            while not self._got[topic]:
                name, message = json.loads(self.line())
                self._got[name].append(message)
            if wanted(message := self._got[topic].pop(0)):
                return message

    def graph(self, topics):
        """The bridge's node, and what each of its topics says of its type."""
        found = [self.next("found") for _ in range(topics)]
        announced = self.next("graph", lambda graph: graph["node_entities_info_seq"][0]["node_name"] != "robot")
        (node,) = announced["node_entities_info_seq"]
        gids = {gid["data"] for gid in node["reader_gid_seq"] + node["writer_gid_seq"]}
        assert {gid[:32] for gid in gids} == {guid for _, guid, _ in found}
        return (node["node_namespace"], node["node_name"], len(gids.pop()) // 2), {t: about for t, _, about in found}


def launched(**given):
    """The arguments of the commands in the launch example. As in `ros2 launch`, a substitution is never split."""
    launch = ElementTree.parse(ROOT / "examples" / "acorns.launch.xml").getroot()
    values = {argument.get("name"): argument.get("default") for argument in launch.iter("arg")} | given
    commands = [re.findall(r"\$\(var (\w+)\)|(\S+)", executable.get("cmd")) for executable in launch.iter("executable")]
    return [[values[name] if name else text for name, text in command][1:] for command in commands]


def pcm(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def test_the_launch_example_with_its_defaults():
    run, ros = (build_parser().parse_args(command) for command in launched(brain="/my robot/brain"))
    assert (str(run.brain), run.device, run.no_capture, ros.namespace) == ("/my robot/brain", "", False, "/acorns")


def test_words_and_intents_go_out_and_audio_scenes_and_feedback_come_in(brain, tmp_path):
    def episodes():
        with Brain(brain) as opened:
            return [(entry.kind, entry.source, entry.tags) for entry in opened.entries()]

    def about_it(message):
        return "window" in str(message)

    (definitions := tmp_path / "share/hri_msgs/msg").mkdir(parents=True)
    fields = "std_msgs/Header header\nstring incremental # so far\nstring final\nfloat64 confidence\nstring locale\n"
    (definitions / "LiveSpeech.msg").write_text(fields)
    run, ros = launched(brain=str(brain), input="--no-capture", namespace="/robot/ears", audio="/mic")
    environment = os.environ | {"AMENT_PREFIX_PATH": f"/nowhere:{tmp_path}"}
    with (
        cabled() as (here, there),
        Background([*here, *ACORNS, *ros, "--hri"], env=environment) as bridge,
        Robot(here, "localhost_only_multicast") as robot,
        Agent(brain, *run[3:]) as agent,
    ):
        bridge.await_log("on this machine only")
        node, topics = robot.graph(10)
        assert node == ("/robot", "ears", 16)
        assert topics["/robot/ears/tag"] == f"typehash=RIHS01_{HASHES['std_msgs/msg/String']};"
        assert robot.next("/humans/voices/tracked")["ids"] == ["anonymous_speaker"]
        knocked = subprocess.check_output([*there, sys.executable, "-c", KNOCK, ADDRESSES[0]], timeout=PATIENCE)
        assert knocked.split() == [b"closed"] * 2
        robot.send("/robot/ears/scene", "ball")
        assert "is off" in robot.next("/robot/ears/problem")["data"]

        agent.client.configure(scene=True)
        now = time.time()
        with agent.client.listen("scene", gaps=False) as scenes:
            scene = {"tags": {"umbrella": 0.8}, "start_unix": now - 60, "end_unix": now + 600}
            robot.send("/robot/ears/scene", json.dumps(scene))
            until(lambda: "umbrella" in getattr(scenes.get(0.1), "tags", ""))
        agent.teach("banana", "banana-3")  # heard during a lesson, so it must not move the robot
        agent.say("telephone-0")
        assert robot.next("/robot/ears/tag") == {"data": "telephone"}
        agent.player.settle(end=True)
        until(lambda: ("scene", "ros", {"umbrella": 0.8}) in episodes(), "the scene")

        data = pcm(np.concatenate([pause(1.2), clip("window-0"), pause(3)]))
        for start in range(0, len(data), 3200):
            robot.send("/mic", data[start : start + 3200].hex())
        assert robot.next("/robot/ears/tag") == {"data": "window"}
        assert json.loads(robot.next("/robot/ears/word", about_it)["data"])["state"] == "added"
        (word,) = json.loads(robot.next("/robot/ears/response", about_it)["data"])["words"]
        speech = "/humans/voices/anonymous_speaker/speech"
        early, final = robot.next(speech, about_it), robot.next(speech, lambda message: message["final"])
        assert (early["incremental"], early["final"], final["final"]) == ("window", "", "window")
        assert (
            abs(final["header"]["stamp"]["sec"] - word["end_unix"]) < 10 and final["confidence"] == word["confidence"]
        )
        assert robot.next("/intents", about_it) == {
            "intent": "window",
            "data": "{}",
            "source": "__unknown_agent__",
            "modality": "__modality_speech__",
            "priority": 128,
            "confidence": pytest.approx(word["confidence"]),
        }

        robot.send("/robot/ears/feedback", "{broken")
        assert "not JSON" in robot.next("/robot/ears/problem")["data"]
        robot.send("/robot/ears/feedback", "نافذة")
        until(lambda: ("correct", "ros", {"نافذة": 1.0}) in episodes(), "the correction")
        assert bridge.stop() == 0


def test_a_node_on_another_machine_on_humble_with_the_arguments_of_a_launch():
    added = ["--ros-args", "-r", "__node:=ears", "--ros-args", "-r", "__ns:=/r2", "-r", "~/tag:=heard"]
    with (
        cabled() as (here, there),
        Background([*here, *ACORNS, "ros", "--network", *added, "-p", "use_sim_time:=false"]) as bridge,
        Robot(there, "subnet", "24") as robot,
    ):
        node, topics = robot.graph(9)
        assert node == ("/r2", "ears", 24) and {"/r2/heard", "/r2/ears/intent", "/r2/ears/audio"} <= set(topics)
        assert bridge.stop() == 0


def test_type_hashes_and_intents():
    from acorns.nodes.bridges.ros.bridge import intent_of
    from acorns.nodes.bridges.ros.interfaces import Interfaces

    assert {kind: Interfaces().hash(kind).removeprefix("RIHS01_") for kind in HASHES} == HASHES
    for tags, name, data in [
        ("bring object=cup", "bring", {"object": "cup"}),
        ("please intent=go goal=hall", "go", {"goal": "hall"}),
        ("act=go n=two", "go", {"act": "go", "n": "two"}),
    ]:
        words = [Word(0, 0, tag, 0, 1, 0.9, "committed") for tag in tags.split()]
        intent = intent_of(Command(words, dict(tag.split("=") for tag in tags.split() if "=" in tag)), "anna")
        assert (intent["intent"], json.loads(intent["data"]), intent["source"]) == (name, data, "anna")


def test_audio_of_another_format_is_converted_and_its_end_is_told(monkeypatch):
    monkeypatch.setattr(inputs, "ENDED_SECONDS", -1)
    sent, said = [], clip("banana-0")
    inlet, data = inputs.AudioInlet(48000, 2, sent.append), pcm(np.repeat(soxr.resample(said, RATE, 48000), 2))
    for start in range(0, len(data), 1920):
        inlet.take(data[start : start + 1920])
    inlet.idle(), inlet.idle()
    assert [block.end for block in sent] == [False] * (len(sent) - 1) + [True]
    assert [block.sample for block in sent[1:]] == list(np.cumsum([len(block.samples) for block in sent[:-1]]))
    assert np.corrcoef(np.concatenate([block.samples for block in sent]), said)[0, 1] > 0.99
    for complaint, data in {"channels 2": b"ab", "2 s at most": bytes(400_000), "MP3": b"\xff\xf3ab"}.items():
        with pytest.raises(AcornsError, match=complaint):
            for _ in range(inputs.MP3_MESSAGES):
                inlet.take(data)


def test_what_may_be_sent_in():
    scene = inputs.read_scene("ball, colour=red")
    assert (scene.tags, scene.end_unix - scene.start_unix) == ({"ball": 1, "colour=red": 1}, pytest.approx(1))
    assert inputs.read_feedback(" no\n").verdict == "no"
    assert inputs.read_feedback('{"tags": ["no"], "utterance": 5}').tags == ["no"]
    for text in ('{"tags": 1}', '{"end_unix": "now"}', "a=b=c", "{" * 10**4, "x" * 10**5):
        for read in (inputs.read_scene, inputs.read_feedback):
            with pytest.raises(AcornsError):
                read(text)
    for complaint, namespace, added in [
        ("not a ROS name", "/my robot", []),
        ("FROM:=TO", "/acorns", ["-r", "tag"]),
        ("before --ros-args", "/acorns", ["--network"]),
    ]:
        with pytest.raises(AcornsError, match=complaint):
            NodeNames.of(namespace, added, print)
