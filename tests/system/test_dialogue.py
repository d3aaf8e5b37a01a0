"""The dialogue's rules, on a real brain, with the recognizer's steps written out."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acorns.agent.brain import locked
from acorns.agent.brain.derived import sweep
from acorns.agent.brain.keeper import Keeper
from acorns.agent.dialogue.gate import Gate, Wakefulness
from acorns.agent.dialogue.manager import Dialogue
from acorns.agent.hearing.timeline import Timeline
from acorns.agent.live.anchor import Anchor
from acorns.protocols import messages as m
from acorns.protocols.speech import RATE, Utterance, Word
from acorns.protocols.steps import Step

from harness import contents
from room import EPOCH, Room, committed


@pytest.fixture
def room(tmp_path):
    with locked(tmp_path / "brain", "newborn") as brain:
        yield Room(brain)


def test_one_response_an_utterance(room):
    understood, unsure, unknown = room.say("go", "size=large")[-1], room.say(near=["go"])[-1], room.say()[-1]
    assert (understood.decision, understood.slots, understood.confidence) == ("understood", {"size": "large"}, 0.9)
    assert understood.words[0].end_unix == EPOCH + 0.5
    assert (unsure.decision, [word.tag for word in unsure.candidates]) == ("unsure", ["go"])
    assert (unknown.decision, unknown.words) == ("unknown", [])
    assert room.say(voiced=False) == []


def test_teach_takes_only_speech_that_begins_after_it(room):
    room.begin()
    room.tell(teach := m.Teach(["ball"]))
    assert room.end("go")[-1].origin == "live"
    room.say(voiced=False)
    assert room.stored == []
    *heard, reply = room.say("go")
    assert {message.origin for message in heard} == {"lesson"}
    assert (reply.id, reply.episodes, room.stored) == (teach.id, [1], [("teach", {"ball": 1.0})])
    assert room.say("go")[-1].origin == "live"


def test_a_request_is_carried_out_once_even_across_a_restart(room):
    reply = room.teach("ball")
    room.teach("cup")
    (forgot,) = room.tell(forget := m.Forget(last=True))
    room.dialogue = Dialogue(Keeper(room.brain))
    assert room.tell(m.Teach(["ball"], id=reply.id)) == [reply]
    assert room.tell(forget) == [replace(forgot, tags=[])]  # the brain has kept no word of what it forgot
    assert room.stored == [("teach", {"ball": 1.0})]


def test_teach_times_out_but_not_in_mid_word(room):
    room.tell(teach := m.Teach(["ball"]))
    room.begin()
    assert room.tell(m.Cancel(teach.id, timed_out=True)) == []
    room.end(voiced=False)
    assert "heard no speech" in room.tell(m.Cancel(teach.id, timed_out=True))[0].error
    room.say()
    assert room.stored == []


def test_a_gap_or_a_long_delay_revokes_open_words(room):
    room.begin()
    room.step(0, room.word("go", "added"))
    assert [word.state for word in room.step(1, Utterance(room.id, "broken", 0))] == ["revoked"]
    room.begin()
    room.step(0, room.word("go", "added"))
    revoked, gap = room.end("go", stale=True)
    assert (revoked.state, type(gap)) == ("revoked", m.Gap)


def test_nothing_untaught_is_stored_unless_asked(room):
    before = contents(room.brain.folder)
    room.say("go")
    assert "is off" in room.see({"ball": 1}, 0, 2)[0].reason
    room.step(10)
    assert contents(room.brain.folder) == before


def test_a_late_scene_tags_the_utterances_that_it_overlaps(room):
    room.configure(scene=True)
    assert room.say()[-1].decision == "unknown"  # the response did not wait
    room.step(1)
    room.see({"ball": 0.6, "cup": 0.5}, 0.2, 0.4)
    room.see({"ball": 0.9, "gone": 0}, 0.5, 0.9)
    room.see({"later": 1}, 1.5, 3)
    room.step(2)
    room.say()
    room.step(5)
    assert room.stored == [("scene", {"ball": 0.9, "cup": 0.5})]
    assert room.brain.entry(1).source == "camera"
    assert "Unix time" in room.tell(m.Scene({"ball": 1}, 3, 4))[0].reason


def test_filling_in_stores_untagged_speech(room):
    room.configure(fill_in=True)
    room.say()
    room.say(voiced=False)
    room.step(5)
    assert room.stored == [("overheard", {})]


def test_under_the_cap_overheard_and_scene_episodes_give_way_and_taught_ones_never(room):
    room.configure(scene=True, fill_in=True, cap_minutes=3.5 / 60)

    def overhear(*tags):
        room.say()
        room.see(dict.fromkeys(tags, 1), room.now - 2, room.now - 1)
        room.step(5)

    room.teach("a")
    overhear("b")
    overhear()
    overhear("c")
    overhear()
    assert [list(tags) for _, tags in room.stored] == [["a"], ["b"], ["c"]]
    overhear("d")
    assert [list(tags) for _, tags in room.stored] == [["a"], ["c"], ["d"]]
    for tag in "efg":
        room.teach(tag)
    overhear("h")
    assert [list(tags) for _, tags in room.stored] == [["a"], ["e"], ["f"], ["g"]]


def test_feedback(room):
    room.say("go")
    room.tell(m.Feedback("yes"))
    room.say("go")
    room.tell(m.Feedback("no"))
    room.say(near=["stop", "top"])
    room.tell(m.Feedback("yes"))
    earlier = room.say("go", "left")[-1].utterance
    room.say()
    assert "give the right tags" in room.tell(m.Feedback("yes"))[0].error
    room.tell(m.Feedback(tags=["go", "up"], utterance=earlier))
    room.tell(m.Feedback(tags=["go", "right"], utterance=earlier))
    assert room.stored == [
        ("correct", {"go": 1.0}),
        ("correct", {}, "go"),
        ("correct", {"stop": 1.0}),
        ("correct", {"go": 1.0, "right": 1.0}, "left"),
    ]
    room.step(200)
    assert "in memory" in room.tell(m.Feedback("no", utterance=earlier))[0].error


def test_confirming_an_episode_puts_it_beyond_doubt(room):
    lesson = m.Examples([m.Example(room.noise(), {"ball": 1.0})])
    room.tell(lesson)
    room.tell(m.Feedback("yes", episode=1))
    assert room.stored == [("correct", {"ball": 1.0})]
    room.tell(m.Feedback(tags=["cup"], episode=1))
    room.tell(m.Examples(lesson.examples))
    assert room.stored == [("correct", {"cup": 1.0}, "ball")]


def test_forgetting_a_tag_erases_the_audio_that_has_no_other(room):
    room.teach("ball")
    room.teach("ball", "red")
    alone, shared = (room.brain.audio(episode).tobytes()[4000:4064] for episode in (1, 2))
    room.tell(m.Forget("ball"))
    sweep(room.brain)
    disk = b"".join(contents(room.brain.folder).values())
    assert room.stored == [("teach", {"red": 1.0})]
    assert (alone in disk, shared in disk) == (False, True)
    assert "not known" in room.tell(m.Forget("ball"))[0].error


def test_only_active_words_are_reported(room):
    room.teach("stop", "size=small")
    room.tell(m.Attention(["stop", "size="]))
    assert committed(room.say("go", "stop", "size=large")) == ["stop", "size=large"]
    assert room.say("go", near=["up"])[-1].decision == "unknown"
    room.tell(m.Attention(None))
    assert committed(room.say("go")) == ["go"]


def test_a_wake_word_comes_first_and_wears_off(room):
    assert "teach the word" in room.tell(m.Configure(["wake"], m.Settings(wake="robot")))[0].error
    room.teach("robot")
    room.configure(wake="robot", wake_seconds=5)
    (ignored,) = room.say("go")
    assert not ignored.attending
    assert committed(room.say("up", "robot", "go")) == ["robot", "go"]
    assert committed(room.say("stop")) == ["stop"]
    room.step(5)
    assert committed(room.say("stop")) == []


def test_settings_refuse_words_that_were_never_taught(room):
    room.teach("stop", "size=large")
    for changes in ({"active": ["stop", "stpo"]}, {"active": ["colour="]}, {"min_confidence": {"stpo": 0.9}}):
        assert "is not known" in room.tell(m.Configure(list(changes), m.Settings(**changes)))[0].error
    assert "is not known" in room.tell(m.Attention(["size=small"]))[0].error
    assert room.brain.settings == m.Settings()


@pytest.mark.parametrize("forget", [{"tag": "size=large"}, {"episode": 2}, {"last": True}])
@pytest.mark.parametrize("setting", [{"wake": "size=large"}, {"active": ["size=large"]}, {"active": ["size="]}])
def test_the_word_that_hearing_depends_on_cannot_be_forgotten(room, setting, forget):
    room.teach("go")
    room.teach("size=large")
    room.configure(**setting)
    assert "before forgetting it" in room.tell(m.Forget(**forget))[0].error
    assert len(room.stored) == 2
    (reply,) = room.tell(m.Feedback(tags=["go"], episode=2))
    assert len(reply.warnings) == 1
    assert committed(room.say("go")) == ["go"]


def test_a_forgotten_word_leaves_the_settings(room):
    room.teach("go")
    room.teach("stop")
    room.configure(active=["go", "stop"], min_confidence={"go": 0.5, "stop": 0.1})
    room.tell(m.Forget("go"))
    assert room.brain.settings == m.Settings(active=["stop"], min_confidence={"stop": 0.1})


def test_a_brain_that_was_left_deaf_hears_again(room):
    room.teach("go")
    with room.brain.writing():
        room.brain.configure(m.Settings(wake="gone", active=["stpo"]))
    assert committed(Room(room.brain).say("go")) == ["go"]


def test_a_risky_word_needs_more_confidence(room):
    room.teach("fire")
    room.configure(min_confidence={"fire": 0.95})
    (response,) = room.say("fire", confidence=0.9)
    assert (response.decision, response.words, response.candidates[0].tag) == ("unsure", [], "fire")
    assert committed(room.say("fire", confidence=0.99)) == ["fire"]


FATES = st.tuples(
    st.sampled_from("abw"), st.floats(0, 1), st.floats(0, 1), st.sampled_from(["revoked", "committed", None])
)


@given(st.lists(FATES, max_size=6), st.sampled_from([None, "w"]), st.sampled_from([None, ["a"]]))
def test_whatever_the_attention_each_added_word_ends_exactly_once(fates, wake, active):
    gate = Gate(0, "live", m.Settings(wake=wake, active=active, min_confidence={"a": 0.5}), Wakefulness())
    words = [Word(0, n, tag, n, n + 1, first, "added") for n, (tag, first, _, _) in enumerate(fates)]
    words += [Word(0, n, tag, n, n + 1, last, state) for n, (tag, _, last, state) in enumerate(fates) if state]
    said = [out for word in words for out in gate.push(word, Step(0, 0.0))] + gate.revoke()
    for n in range(len(fates)):
        assert [word.state for word in said if word.id == n] in ([], ["added", "revoked"], ["added", "committed"])


def test_the_stream_takes_one_source_at_a_time_and_never_goes_back():
    timeline, second = Timeline(), np.zeros(RATE, np.float32)
    assert timeline.place("a", m.Audio(0, 100.0, second)) == 0
    assert timeline.place("b", m.Audio(0, 101.0, second)) is None
    assert timeline.place("a", m.Audio(2 * RATE, 102.0, second)) == 2 * RATE
    later = timeline.place("b", m.Audio(0, 110.0, second))
    assert later > 3 * RATE
    assert timeline.place("b", m.Audio(RATE, 111.0, second)) == later + RATE


def test_the_ears_stay_shut_while_anyone_holds_them():
    timeline, block = Timeline(), np.zeros(160, np.float32)
    timeline.mute("arm", m.Mute(5), 100.0)
    timeline.mute("voice", m.Mute(30), 101.0)
    timeline.mute("voice", m.Mute(0), 102.0)
    assert [timeline.is_shut(m.Audio(0, unix, block)) for unix in (99, 101, 104, 106)] == [False, True, True, False]


def placed(arrivals):
    anchor = Anchor(0)
    return [anchor.place(800, now)[0] for now in arrivals]


def test_lost_frames_show_against_the_clock_but_a_backlog_or_drift_does_not():
    times = 0.05 * np.arange(1, 2001)
    contiguous = list(range(0, 800 * 2000, 800))
    assert placed(times * 1.0005) == contiguous
    assert placed(np.where((times > 10) & (times < 13), 13, times)) == contiguous
    assert placed(times + 2 * (times > 10))[-1] - contiguous[-1] == pytest.approx(2 * RATE, abs=100)
