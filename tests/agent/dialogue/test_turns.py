"""Pauses, commands, doubt, waking and the words that are always heard, with the recognizer's steps written out."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acorns.agent.brain import locked
from acorns.agent.dialogue.floor import Floor
from acorns.agent.dialogue.gate import Wakefulness
from acorns.protocols import messages as m
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Heard, Utterance, Word
from acorns.protocols.steps import Near, Shut, Sound, Step

from harness import clip
from room import EPOCH, Room, committed


@pytest.fixture
def room(tmp_path):
    with locked(tmp_path / "brain", "newborn") as brain:
        room = Room(brain)
        for tag in ("stop", "robot", "jeeves"):
            room.teach(tag)
        room.lag = 0
        yield room


def of(kind, said):
    return [message for message in said if isinstance(message, kind)]


def commands(said):
    return [[[word.tag for word in command.words] for command in r.commands] for r in of(m.Response, said)]


def spoken(room, tag, start, state="added", number=0):
    return Word(room.id, number, tag, room.id / RATE + start, room.id / RATE + start + 0.4, 0.9, state)


def test_commands_come_in_order_each_with_its_slots(room):
    response = room.say("way=forward", "n=3", "way=left", "n=2", "beep", commands=[0, 0, 1, 1, 2])[-1]
    assert [c.slots for c in response.commands] == [{"way": "forward", "n": "3"}, {"way": "left", "n": "2"}, {}]
    assert response.slots == {"way": "forward", "n": "3"}
    assert commands(room.say("way=left", "way=right")) == [[["way=left"], ["way=right"]]]


def test_an_unfinished_command_is_joined_with_its_rest_and_corrected_as_one(room):
    assert commands(room.say("way=left", complete=False) + room.step(0.5)) == []
    first = room.id
    said = room.say("n=2", "way=back", commands=[0, 1])
    assert commands(said) == [[["way=left", "n=2"], ["way=back"]]]
    assert (said[-1].utterance, said[-1].end - said[-1].start) == (first, 2.5)
    (reply,) = room.tell(m.Feedback(tags=["way=left"], utterance=room.id))
    assert len(room.brain.audio(reply.episodes[0])) == 2 * RATE


@pytest.mark.parametrize("patience", [0, 1.4, 3])
def test_patience_bounds_the_wait_and_a_noise_does_not_end_it(room, patience):
    room.configure(patience=patience)
    said = room.say("way=left", complete=False)
    spoke_until = room.now - 0.45
    said += room.say(voiced=False) if patience == 3 else []
    while not commands(said):
        said += room.step(0.1)
    assert commands(said) == [[["way=left"]]]
    assert room.now - spoke_until == pytest.approx(max(patience, 0.45), abs=0.11)


def test_what_begins_too_late_is_a_turn_of_its_own(room):
    room.say("way=left", complete=False)
    room.now += 1.5
    assert commands(room.say("n=2")) == [[["way=left"]], [["n=2"]]]


def test_a_command_whose_rest_is_lost_is_unsure(room):
    room.say("way=left", complete=False)
    room.begin()
    (response,) = room.step(0, Utterance(room.id, "broken", 0))
    assert (response.decision, response.candidates[0].tag) == ("unsure", "way=left")


def test_the_wait_ends_with_the_stream_a_mute_or_feedback_but_gives_no_stale_command(room):
    for ending in (
        lambda: room.dialogue.hear(Step(room.now * RATE, EPOCH + room.now, end=True)),
        lambda: room.tell(m.Feedback("yes")),
        lambda: room.step(0, Shut(room.now * RATE)),
    ):
        room.say("way=left", complete=False)
        assert commands(ending()) == [[["way=left"]]]
    room.say("way=left", complete=False)
    assert [type(message) for message in room.step(9, stale=True)] == [m.Gap]


def test_speech_that_may_change_the_meaning_makes_it_unsure(room):
    polite = room.say("way=left", unexplained=[[room.now + 0.6, room.now + 0.9]])[-1]
    assert (polite.decision, polite.unexplained) == ("understood", [[polite.start + 0.6, polite.start + 0.9]])
    never = room.say("way=left", unexplained=[[room.now + 0.6, room.now + 0.9]], doubtful=True)[-1]
    assert (never.decision, never.candidates[0].tag) == ("unsure", "way=left")


def test_amid_talk_a_command_is_answered_once_without_waiting_for_the_end(room):
    room.begin()
    room.step(5, word := spoken(room, "way=left", 5.2))
    assert room.step(1) == []
    assert commands(said := room.step(0.4)) == [[["way=left"]]]
    assert committed(said) == ["way=left"]
    assert "still goes on" in room.tell(m.Feedback("no"))[0].error
    second = spoken(room, "way=back", 9, number=1)
    assert commands(room.step(5, second)) == [[["way=back"]]]
    words = [replace(one, state="committed") for one in (word, second)]
    sound = Sound(room.id, room.noise(), room.noise().reshape(-1, 2))
    assert room.step(5, *words, sound, Heard(room.id, round((room.now + 5) * RATE), True, words)) == []
    assert room.tell(m.Feedback("no"))[0].state == "done"


def test_it_does_not_answer_while_the_voice_in_front_goes_on(room):
    room.begin()
    room.step(5, spoken(room, "way=left", 5.2))
    assert room.step(2, Near((room.now + 2) * RATE)) == []


def test_a_television_does_not_prolong_the_wait(room):
    room.step(0, Near(round((room.now + 0.5) * RATE)))
    room.say("way=left", complete=False)
    assert commands(room.begin()) == [[["way=left"]]]


def test_several_wake_words_and_each_command_renews_the_window(room):
    room.configure(wake="robot", also_wake=["jeeves"], wake_seconds=3)
    said = room.say("jeeves", "way=left")
    assert (commands(said), said[-1].wake) == ([[["way=left"]]], "jeeves")
    for _ in range(3):
        room.step(1)
        said = room.say("n=2")
        assert (said[-1].wake, of(m.Awake, said)[-1].until) == ("jeeves", room.now + 2.5)
    room.step(3)
    (ignored,) = room.say("n=2")
    assert (ignored.attending, ignored.wake, ignored.words) == (False, None, [])
    assert room.say("robot")[-1].wake == "robot"
    room.configure(wake=None)
    assert room.brain.settings.wake_words == []


def test_a_slot_said_before_the_wake_word_is_not_obeyed(room):
    room.configure(wake="robot")
    room.begin()
    late = spoken(room, "way=left", 0, "committed", 1)
    assert committed(room.step(0, spoken(room, "robot", 0.5, "committed"), late)) == ["robot"]


def test_a_stop_needs_no_wake_word_commits_at_once_and_only_once(room):
    room.configure(wake="robot", always=["stop"], active=["robot"])
    room.begin()
    word = spoken(room, "stop", 0.1)
    assert [said.state for said in room.step(0, word)] == ["added", "committed"]
    assert room.step(0, replace(word, state="revoked"), spoken(room, "stop", 0.15, number=1)) == []
    (response,) = room.end("stop", "way=left", complete=False)
    assert (response.decision, commands([response]), response.attending) == ("understood", [[["stop"]]], False)


def test_doubt_does_not_hold_up_a_stop(room):
    room.configure(always=["stop"])
    response = room.say("way=left", "stop", doubtful=True)[-1]
    assert (response.decision, commands([response])) == ("understood", [[["stop"]]])
    assert [word.tag for word in response.candidates] == ["way=left"]


def test_through_a_mute_only_a_stop_is_heard_and_nothing_is_kept(room):
    room.configure(always=["stop"], fill_in=True)
    stored = room.stored
    room.step(0, Shut((room.now + 2) * RATE, True))
    assert room.say("way=left") == []
    assert commands(room.say("way=left", "stop")) == [[["stop"]]]
    room.step(5)
    assert room.stored == stored


def test_a_stop_is_live_during_a_lesson_for_another_word_and_is_not_taught_as_that(room):
    room.configure(always=["stop"])
    room.tell(teach := m.Teach(["ball"]))
    *heard, reply = room.say("stop")
    assert {message.origin for message in heard} == {"live"}
    assert (reply.state, committed(heard)) == ("listening", ["stop"])
    assert room.say()[-1] == m.Reply(teach.id, episodes=[4], added=1, tags=["ball"], change=4)
    room.tell(m.Teach(["stop"]))
    *heard, reply = room.say("stop")
    assert ({message.origin for message in heard}, reply.state) == ({"lesson"}, "done")


def test_settings_refuse_what_would_leave_it_deaf_or_without_its_stop(room):
    for changes, complaint in (
        ({"always": ["stpo"]}, "is not known"),
        ({"voices": ["Ada"]}, "--speaker"),
        ({"also_wake": ["robot"]}, "set `wake` too"),
        ({"wake": "robot", "also_wake": ["jarvis"]}, "teach the word jarvis"),
    ):
        assert complaint in room.tell(m.Configure(list(changes), m.Settings(**changes)))[0].error
    for changes in ({"patience": -1}, {"patience": 11}, {"voices": []}, {"voices": [" "]}):
        with pytest.raises(AcornsError):
            m.Settings(**changes)
    room.tell(m.Teach(["ball"], speaker="Ada"))
    room.say(samples=clip("banana-0"))
    room.tell(m.Feedback(tags=["cup"]))
    room.configure(always=["stop"], voices=["Ada"])
    assert "always heard" in room.tell(m.Forget("stop"))[0].error
    assert "voice of Ada" in room.tell(m.Forget("cup"))[0].error


EVENTS = st.one_of(
    st.tuples(st.just("word"), st.sampled_from(["a=1", "b", "w", "stop"]), st.sampled_from(["committed", "revoked"])),
    st.tuples(st.just("end"), st.booleans(), st.booleans()),
    st.tuples(st.sampled_from(["wait", "gap", "mute", "stale", "near"]), st.floats(0, 3), st.none()),
)


@given(st.lists(EVENTS, max_size=25), st.booleans(), st.sampled_from([None, ["Ada"], ["Bo"]]))
def test_whatever_happens_each_word_ends_once_and_a_response_has_only_committed_ones(events, wake, voices):
    settings = m.Settings(wake="w" if wake else None, always=["stop"], voices=voices)
    floor, now, open_, fates, said = Floor(Wakefulness(), lambda _: "Ada"), 0.0, None, [], []
    for number, (kind, one, other) in enumerate([*events, ("end", True, False), ("wait", 9, None)]):
        floor.step = Step(sample := round((now := now + (one if kind == "wait" else 0.5)) * RATE), now)
        if kind == "word":
            if open_ is None:
                said += floor.begin(Utterance(open_ := sample - RATE // 2, "started", sample), settings, ())
            said += floor.push(word := Word(open_, number, one, now - 0.4, now, 0.9, "added"))
            fates.append(replace(word, state=other))
        elif kind == "end" and open_ is not None:
            sound = Sound(open_, clip("banana-0"), clip("banana-0")[:, None])
            for item in (*fates, sound, Heard(open_, sample, True, complete=one, doubtful=other)):
                said += floor.push(item)
        elif kind in ("gap", "stale"):
            said += floor.interrupt() if kind == "gap" else floor.silence()
        elif kind in ("mute", "near"):
            said += floor.push(Shut(sample) if kind == "mute" else Near(sample))
        open_, fates = (None, []) if kind in ("end", "gap") else (open_, fates)
        said += floor.pass_time()
    states = {word.id: [one.state for one in of(Word, said) if one.id == word.id] for word in of(Word, said)}
    assert all(fate in (["added", "committed"], ["added", "revoked"]) for fate in states.values())
    answered = [word.id for response in of(m.Response, said) for word in response.words]
    assert len(set(answered)) == len(answered) and all(states[number][-1] == "committed" for number in answered)
    assert voices != ["Bo"] or set(committed(said)) <= {"stop"}
