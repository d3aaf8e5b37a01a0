"""The MCAP for Foxglove and Lichtblick."""

import base64
import json
import stat

import jsonschema
import numpy as np
import pytest
from mcap.reader import make_reader

from acorns.launch.cli import build_parser
from acorns.launch.commands.recordings.convert import convert
from acorns.launch.commands.recordings.viewers import SCHEMAS, schema_of
from acorns.protocols.codec import Envelope, Header
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import Command, Gap, Response
from acorns.protocols.recording import Recording, RecordingWriter
from acorns.protocols.speech import RATE, Word
from acorns.protocols.topics import TOPIC_OF, TOPICS

from harness import ROOT


def exported(recording, out):
    """Each topic's messages in order of time, read through the index and held to their schemas."""
    convert(build_parser().parse_args(["convert", str(recording), str(out)]))
    topics, validators = {}, {}
    with out.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            if schema.name not in validators:
                validators[schema.name] = jsonschema.Draft202012Validator(json.loads(schema.data))
            validators[schema.name].validate(fields := json.loads(message.data))
            topics.setdefault(channel.topic, []).append((message.log_time / 1e9, fields))
    return topics


def test_a_released_recording_keeps_its_sound_and_its_words_lie_on_it(tmp_path):
    recording = ROOT / "tests" / "support" / "released-0.1.0" / "run.mcap"
    topics = exported(recording, out := tmp_path / "view.mcap")
    heard = np.concatenate([envelope.message.samples for envelope in Recording(recording).read(["audio"])])
    sound = np.frombuffer(b"".join(base64.b64decode(block["data"]) for _, block in topics["/audio"]), "<i2")
    assert np.abs(sound / 32768 - heard).max() < 1e-4
    assert {(block["format"], block["sample_rate"]) for _, block in topics["/audio"]} == {("pcm-s16", RATE)}
    said = topics["/said"]
    assert [fields["tag"] for _, fields in said[::2]] == [w["tag"] for _, r in topics["/response"] for w in r["words"]]
    assert said and len(topics["/log"]) == len(topics["/response"]) and "/checkpoint" not in topics
    for (start, _), (end, _) in zip(said[::2], said[1::2], strict=True):
        assert max(span["high"] for time, span in topics["/waveform"] if start <= time <= end) > 0.1
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    with pytest.raises(AcornsError, match="not one made by"):
        list(Recording(out).read())
    with pytest.raises(AcornsError, match="the recording itself"):
        exported(recording, recording)


def test_nil_fields_and_lists_of_lists(tmp_path):
    word = Word(0, 0, "room=küche", 0, 1, 0.9, "committed")
    response = Response(0, "understood", [word], {"room": "küche"}, 0.9, [], 0, 1, 0, 1, unexplained=[[1.0, 2.0]])
    response.commands = [Command([word], response.slots)]
    with RecordingWriter(tmp_path / "run.mcap") as writer:
        for message in (response, Gap("capture", "unplugged")):
            writer.write(Envelope(TOPIC_OF[type(message)], Header("test", "run", 0, unix=5.0), message))
    topics = exported(tmp_path / "run.mcap", tmp_path / "view.mcap")
    ((time, fields),) = topics["/response"]
    assert (time, fields["unexplained"], fields["commands"][0]["slots"]) == (5, [{"values": [1, 2]}], response.slots)
    assert "speaker" not in fields and topics["/log"][1][1]["message"] == "unplugged"


def test_every_schema_is_one_that_the_viewers_parse():
    """These are the cases of Lichtblick's parseJsonSchema, which refuses a channel for any other."""

    def check(schema):
        inner = schema["items"] if schema["type"] == "array" else schema
        assert inner["type"] in ("boolean", "string", "number", "integer", "object")
        for field in inner["properties"].values() if inner["type"] == "object" else ():
            check(field)

    for schema in (*SCHEMAS.values(), *(schema_of(topic.message) for topic in TOPICS.values())):
        check(schema)
