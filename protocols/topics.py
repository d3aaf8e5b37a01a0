"""The table of topics. The codec, the proxy, the recorder and the protocol page all follow it."""

from dataclasses import dataclass

from acorns.protocols import messages as m
from acorns.protocols import speech, steps

PROTOCOL_VERSION = 1


@dataclass(frozen=True, slots=True)
class Topic:
    name: str  # never the start of another's, as ZeroMQ matches subscriptions by prefix
    message: type
    sender: str
    recorded: bool = False  # by default
    on_demand: bool = False  # sent only while someone subscribes


TOPICS = {
    topic.name: topic
    for topic in (
        Topic("word", speech.Word, "dialogue", recorded=True),
        Topic("response", m.Response, "dialogue", recorded=True),
        Topic("awake", m.Awake, "dialogue", recorded=True),
        Topic("utterance", speech.Utterance, "frontend", recorded=True),
        Topic("level", m.Level, "frontend", on_demand=True),
        Topic("activations", speech.Activations, "recognizer", on_demand=True),
        Topic("doubt", m.Doubt, "dialogue", recorded=True),
        Topic("slept", m.Slept, "dialogue", recorded=True),
        Topic("question", m.Question, "curious"),
        Topic("progress", m.Progress, "dialogue"),
        Topic("gap", m.Gap, "any node", recorded=True),
        Topic("rejected", m.Rejected, "any node"),
        Topic("health", m.Health, "any node"),
        Topic("reply", m.Reply, "any node"),
        Topic("audio", m.Audio, "capture, or anyone", recorded=True),
        Topic("playback", m.Playback, "anyone"),
        Topic("scene", m.Scene, "anyone"),
        Topic("teach", m.Teach, "anyone"),
        Topic("cancel", m.Cancel, "anyone"),
        Topic("examples", m.Examples, "anyone"),
        Topic("feedback", m.Feedback, "anyone"),
        Topic("recall", m.Recall, "anyone"),
        Topic("answer", m.Answer, "anyone"),
        Topic("forget", m.Forget, "anyone"),
        Topic("sleep", m.Sleep, "anyone"),
        Topic("attention", m.Attention, "anyone"),
        Topic("mute", m.Mute, "anyone"),
        Topic("configure", m.Configure, "anyone"),
        Topic("ping", m.Ping, "anyone"),
        Topic("features", steps.FeatureStep, "frontend"),
        Topic("labels", steps.LabelStep, "quantizer"),
        Topic("heard", steps.HeardStep, "recognizer"),
        Topic("lesson", steps.Lesson, "dialogue"),
        Topic("vigil", steps.Watchful, "dialogue"),
        Topic("synced", steps.Synced, "dialogue"),
        Topic("restore", steps.Restore, "command line"),
        Topic("snapshot", steps.Snapshot, "recorder"),
        Topic("checkpoint", steps.Part, "dialogue", recorded=True),
        Topic("event", steps.Event, "any node", recorded=True, on_demand=True),
        Topic("cue", steps.Cue, "player"),
    )
}
TOPIC_OF = {topic.message: name for name, topic in TOPICS.items()}
ORDERS = frozenset(name for name, topic in TOPICS.items() if issubclass(topic.message, m.Request | m.Cancel))
"""The topics on which the agent refuses a field that it does not know, as it would do something else than was meant."""


def check_topic(name: str) -> str:
    m.require(name in TOPICS, f"there is no topic {name!r}; there are {', '.join(sorted(TOPICS))}")
    return name
