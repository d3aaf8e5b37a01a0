"""The ROS 2 bridge, against Eclipse Cyclone DDS on loopback, under the names that ROS 2 uses on the wire."""

import importlib.util
import json
import os
import re
import shlex
import time
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from acorns.agent.brain import Brain
from acorns.protocols.errors import AcornsError

from harness import ACORNS, ROOT, Agent, Background, need, refusal, until


@pytest.fixture(autouse=True)
def _dds():
    need(importlib.util.find_spec("cyclonedds"), "cyclonedds")


class Robot:
    """A ROS node with the default quality of service."""

    def __init__(self, domain, namespace):
        from cyclonedds import domain as domains
        from cyclonedds import idl, pub, qos, sub, topic

        from acorns.nodes.bridges.ros import LOOPBACK

        @dataclass
        class String(idl.IdlStruct, typename="std_msgs::msg::dds_::String_"):
            data: str

        self.String, self._domain = String, domains.Domain(domain, LOOPBACK)
        node = self._node = domains.DomainParticipant(domain)
        default = qos.Qos(qos.Policy.Reliability.Reliable(10**8), qos.Policy.History.KeepLast(10))
        kinds = dict.fromkeys(["tag", "word", "response", "problem"], sub.DataReader)
        kinds |= dict.fromkeys(["scene", "feedback"], pub.DataWriter)
        self.ends = {
            name: kind(node, topic.Topic(node, f"rt{namespace}/{name}", String), default)
            for name, kind in kinds.items()
        }

    def send(self, name, text):
        self.ends[name].write(self.String(text))

    def take(self, name):
        return [sample.data for sample in self.ends[name].take(1)]

    def next(self, name):
        return until(lambda: self.take(name), f"a message on {name}")[0]


def launched(**given):
    """The arguments of the commands in the launch example."""
    launch = ElementTree.parse(ROOT / "examples" / "acorns.launch.xml").getroot()
    values = {argument.get("name"): argument.get("default") for argument in launch.iter("arg")} | given
    commands = [executable.get("cmd") for executable in launch.iter("executable")]
    return [shlex.split(re.sub(r"\$\(var (\w+)\)", lambda name: values[name[1]], text))[1:] for text in commands]


def test_words_go_out_and_scenes_and_feedback_come_in(brain):
    def episodes():
        with Brain(brain) as opened:
            return [(entry.kind, entry.source, entry.tags) for entry in opened.entries()]

    domain = 40 + os.getpid() % 50
    run, ros = launched(brain=str(brain), input="--no-capture", namespace="/robot/ears")
    assert run[:3] == ["run", "--brain", str(brain)]
    environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
    with Background([*ACORNS, *ros], env=environment) as bridge, Agent(brain, *run[3:]) as agent:
        robot = Robot(domain, "/robot/ears")
        bridge.await_log("on this machine only")
        until(lambda: robot.send("scene", "ball") or "is off" in "".join(robot.take("problem")), "the bridge")
        until(lambda: all(robot.ends[name].get_matched_publications() for name in ("tag", "word", "response")))

        agent.teach("نافذة", "kitchen-0")
        agent.teach("window", "window-0")  # heard during a lesson, so it must not move the robot
        assert agent.say("kitchen-0") == ["نافذة"]
        assert robot.next("tag") == "نافذة"
        assert json.loads(robot.next("word"))["state"] == "added"
        assert [word["tag"] for word in json.loads(robot.next("response"))["words"]] == ["نافذة"]

        robot.send("feedback", "{broken")
        until(lambda: "not JSON" in "".join(robot.take("problem")))
        robot.send("feedback", "kitchen")
        until(lambda: ("correct", "ros", {"kitchen": 1.0}) in episodes(), "the correction")

        agent.client.configure(scene=True)
        now = time.time()
        with agent.client.listen("scene", gaps=False) as scenes:
            robot.send("scene", json.dumps({"tags": {"umbrella": 0.8}, "start_unix": now - 60, "end_unix": now + 600}))
            until(lambda: "umbrella" in getattr(scenes.get(0.1), "tags", ""))
        agent.say("umbrella-0")
        agent.say()
        until(lambda: ("scene", "ros", {"umbrella": 0.8}) in episodes(), "the scene")
        assert bridge.stop() == 0


def test_what_may_be_sent_in():
    from acorns.nodes.bridges.ros import read_feedback, read_scene

    scene = read_scene("ball, colour=red")
    assert (scene.tags, scene.end_unix - scene.start_unix) == ({"ball": 1, "colour=red": 1}, pytest.approx(1))
    assert read_feedback(" no\n").verdict == "no"
    assert read_feedback('{"tags": ["no"], "utterance": 5}').tags == ["no"]
    for text in ('{"tags": 1}', '{"end_unix": "now"}', "a=b=c", "{" * 10**4, "x" * 10**5):
        for read in (read_scene, read_feedback):
            with pytest.raises(AcornsError):
                read(text)
    assert "not a ROS name" in refusal("ros", "--namespace", "/my robot")
