import dataclasses
import typing

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acorns.protocols import messages as m
from acorns.protocols import speech, steps
from acorns.protocols.codec import Header, Malformed, decode, encode, pack
from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.topics import TOPIC_OF, TOPICS

HEADER = Header("test", "run", 3, 160, 1.5)
WORD = speech.Word(0, 1, "كرة", 0.5, 1.0, 0.9, "committed")
ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)
SAMPLES = [
    WORD,
    m.Audio(0, 1.0, ROWS[0] / 10, end=True),
    m.Response(0, "understood", [WORD], {"a": "b"}, 0.9, [], 0.0, 1.0, 2.0, 3.0),
    m.Scene({"ball": 0.5}, 1.0, 2.0),
    m.Examples([m.Example(ROWS[0] / 10, {"ball": 1.0})]),
    m.Feedback(tags=["ball"], utterance=4),
    m.Reply("id", settings=m.Settings(theta=0.5), slept=m.Slept(1, 2, doubts=[m.Doubt(1, ["a"], [], 0.5)])),
    steps.LabelStep(5, 1.0, [steps.Lesson(1, 2), speech.Labels(0, 0, ROWS.astype(np.uint8), ROWS[:, 0])]),
    steps.Event("dialogue", 5, 1.0, "user", m.Teach(["ball"])),
]
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary()
JUNK = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3))


def frames(topic, body, **header):
    return [topic.encode(), msgpack.packb({"v": 1, "source": "test", "run": "r", "seq": 0, "body": body} | header)]


@pytest.mark.parametrize("message", SAMPLES, ids=lambda message: type(message).__name__)
def test_a_message_comes_back_as_it_was_sent(message):
    envelope = decode(encode(message, HEADER))
    assert (envelope.topic, envelope.header) == (TOPIC_OF[type(message)], HEADER)
    assert repr(envelope.message) == repr(message)


@given(
    st.builds(
        speech.Word,
        st.integers(0, 2**48),
        st.integers(0, 999),
        st.text(max_size=100),
        *[st.floats(-1e12, 1e12)] * 3,
        st.sampled_from(["added", "revoked", "committed"]),
    )
)
def test_any_word_survives(word):
    assert decode(encode(word, HEADER)).message == word


@given(st.lists(st.floats(-1, 1, width=32), max_size=200))
def test_any_audio_survives_exactly(samples):
    assert decode(encode(m.Audio(0, 0.0, np.array(samples, np.float32)), HEADER)).message.samples.tolist() == samples


def places(value):
    """Every container in a decoded message, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def is_sound(value, hint=None):
    if dataclasses.is_dataclass(value):
        hints = typing.get_type_hints(type(value))
        return all(is_sound(getattr(value, name), hint) for name, hint in hints.items())
    if isinstance(value, list | dict):
        return all(map(is_sound, value.values() if isinstance(value, dict) else value))
    if hint in (int, float, str, bool) and type(value) is not hint:
        return False
    return not isinstance(value, float | np.ndarray) or bool(np.isfinite(value).all())


@settings(max_examples=400)
@given(st.sampled_from(SAMPLES), st.data(), JUNK)
def test_junk_in_any_field_gives_a_sound_message_or_malformed(message, data, junk):
    topic, payload = encode(message, HEADER)
    plain = msgpack.unpackb(payload)
    spots = list(places(plain))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = junk
    try:
        assert is_sound(decode([topic, msgpack.packb(plain)]).message)
    except Malformed as error:
        assert error.topic == topic.decode()
        pack(m.Rejected(error.topic, error.sender, str(error), error.id))


@settings(max_examples=400)
@given(st.sampled_from(SAMPLES), st.integers(0, 400), st.integers(0, 8), st.binary(max_size=8))
def test_damaged_bytes_give_a_sound_message_or_malformed(message, start, length, patch):
    topic, payload = encode(message, HEADER)
    try:
        assert is_sound(decode([topic, payload[:start] + patch + payload[start + length :]]).message)
    except Malformed as error:
        assert str(error)


NAN = {"dtype": "<f4", "shape": [1], "data": np.float32("nan").tobytes()}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([b"word"], "2 frames"),
        ([b"wordy", b""], "no such topic"),
        ([b"scene", b"\xc1"], "not msgpack"),
        ([b"scene", bytes(MAX_MESSAGE_BYTES + 1)], "over the limit"),
        (frames("ping", {}, v=2), "v must be 1"),
        (frames("audio", {"sample": 0, "unix": 0, "samples": NAN}), "NaN"),
        (frames("scene", {"tags": {"a": 2}, "start_unix": 0, "end_unix": 1}), "from 0 to 1"),
        (frames("scene", {"tags": {"a b": 1}, "start_unix": 0, "end_unix": 1}), "white space"),
        (frames("scene", {"tags": {"a": 1}, "start_unix": 0}), "end_unix is missing"),
        (frames("forget", {"id": "x", "episod": 3}), "no field 'episod'"),
        (frames("feedback", {"id": "x", "verdict": "maybe"}), "one of yes, no"),
    ],
)
def test_the_reason_is_named(bad, reason):
    with pytest.raises(Malformed, match=reason):
        decode(bad)


def test_too_large_a_message_is_not_sent():
    with pytest.raises(AcornsError, match="over the limit"):
        encode(steps.Part("c", "name", bytes(MAX_MESSAGE_BYTES)), HEADER)


def test_no_topic_begins_another():
    assert [(a, b) for a in TOPICS for b in TOPICS if a != b and b.startswith(a)] == []


@pytest.mark.parametrize("message", SAMPLES, ids=lambda message: type(message).__name__)
def test_a_client_ignores_fields_that_it_does_not_know(message):
    topic, payload = encode(message, HEADER)
    plain = msgpack.unpackb(payload)
    for container, key in list(places(plain)):
        if key in ("v", "id", "sample", "utterance", "generation", "theta", "start_unix", "kind"):
            container["from_a_later_version"] = [1, {"a": None}]
    envelope = decode([topic, msgpack.packb(plain)], strict=())
    assert (envelope.header, repr(envelope.message)) == (HEADER, repr(message))
