"""Explains what the agent made of an utterance: what came closest, what held it back, and what to do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from acorns.agent.brain import Brain
from acorns.agent.dialogue.gate import attended
from acorns.agent.dialogue.speakers import Speakers
from acorns.agent.hearing.clearance import Clearance, clearance_of
from acorns.agent.hearing.endpoints import HOP, QUIETEST_DB, SILENCE_DB, WINDOW, frames_of, is_clipped, levels_db
from acorns.agent.hearing.frontend import speech_features
from acorns.agent.learning.advice import ENOUGH_TAKES, Finding, fault_of, listed, teaching
from acorns.agent.learning.appraisal import verdict_on
from acorns.agent.parts.frames import Frames
from acorns.agent.parts.frontend import Ears
from acorns.agent.parts.learner import Resemblance, critic_of
from acorns.agent.parts.model import Model
from acorns.agent.pipeline import Pipeline
from acorns.protocols.messages import Response
from acorns.protocols.speech import RATE, Features, Floats, Heard, Word, slot_of
from acorns.protocols.wording import counted

FAR = 15  # points short of the bar, from which the figure tells nothing
CLOSE = 1 / 4  # of a word's confidence, from which another is its rival
CLOSER = "Speak louder or come closer, or turn the microphone's gain up."


@dataclass
class Closeness:
    """How a word did."""

    tag: str
    margin: float  # in points of log odds: above 0 it is heard
    episode: int | None = None  # its example that matched best
    likeness: float | None = None


@dataclass
class Explanation:
    start: float
    end: float
    words: list[str]  # those that were reported
    speech_db: float
    noise_db: float
    closest: list[Closeness] = field(default_factory=list)  # the words heard, or else the nearest; and the runner-up
    account: list[str] = field(default_factory=list)  # the same, in sentences
    findings: list[Finding] = field(default_factory=list)


@dataclass
class _Case:
    heard: Heard
    samples: Floats
    frames: Frames
    reported: list[str]
    response: Response | None = None  # if it was said to the live agent
    stranger: str = ""  # whose voice it is, if that one is not obeyed


class Explainer:
    def __init__(self, brain: Brain, model: Model, ears: Ears) -> None:
        self._brain, self._model, self._ears = brain, model, ears
        self._settings, self._critic = brain.settings, critic_of(model.learner)
        self._counts = Counter(tag for entry in brain.entries() for tag in entry.tags)
        self._speakers = Speakers(brain)

    def utterance(self, response: Response, samples: Floats) -> Explanation:
        """One that the live agent answered. It is heard again, by the model as it is now."""
        frames, reported = self._ears.encode(samples), [word.tag for word in response.words]
        case = _Case(verdict_on(self._model, self._ears, frames), samples, frames, reported, response)
        case.stranger = "" if response.attending else self._stranger(case)
        return self._explain(case, response.start, response.end)

    def recording(self, audio: Floats) -> list[Explanation]:
        """Each utterance in it, as the live agent would hear them."""
        pipeline, layout = Pipeline(self._model, self._ears), self._model.preset.frontend.layout
        messages = pipeline.push(audio) + pipeline.finish()
        verdicts = [message for message in messages if isinstance(message, Heard)]
        passed, explanations = attended([word for heard in verdicts for word in heard.words], self._settings), []
        for heard in [heard for heard in verdicts if heard.voiced or heard.words] or verdicts:
            own = (m.values for m in messages if isinstance(m, Features) and m.utterance == heard.utterance)
            if len(frames := layout.join(map(layout.read, own))):
                reported = [word.tag for word in passed if word.utterance == heard.utterance]
                case = _Case(heard, audio[heard.utterance : heard.end_sample], frames, reported)
                if stranger := self._stranger(case):
                    case.stranger, case.reported = stranger, [tag for tag in reported if tag in self._settings.always]
                explanations.append(self._explain(case, heard.utterance / RATE, heard.end_sample / RATE))
        return explanations or [_silence(audio)]

    def _stranger(self, case: _Case) -> str:
        """A response names nobody also where no word was attended to, so the voice may have to be heard again."""
        words, obeyed, name = case.heard.words, self._settings.voices, case.response and case.response.speaker
        if obeyed is None or not words:
            return ""
        if not name and (self._settings.wake or not case.response):
            start, end = (max(0, round(at * RATE) - case.heard.utterance) for at in (words[0].start, words[-1].end))
            name = self._speakers.name(case.samples[start:end])
        return "" if name in obeyed else f"the voice of {name}" if name else "a voice that it does not know"

    def _explain(self, case: _Case, start: float, end: float) -> Explanation:
        heard, clearance = case.heard, clearance_of(case.frames)
        told = Explanation(start, end, case.reported, *clearance, account=[_outcome(case)])
        if not heard.scores:
            told.findings.append(Finding("examples", "It knows no words yet.", "Teach it one.", teaching("WORD")))
            return told
        ranked = sorted(heard.scores, key=lambda tag: -heard.scores[tag])
        tags = list(dict.fromkeys([*(word.tag for word in heard.words), *case.reported])) or ranked[:1]
        tags = [tag for tag in tags if tag in heard.scores] or ranked[:1]
        matches = {tag: self._critic.resemblances(case.frames, tag) if self._critic else [] for tag in tags}
        for tag in [*tags, *[tag for tag in ranked if tag not in tags][:1]]:
            example = next(iter(matches.get(tag, [])), None)
            told.closest.append(Closeness(tag, heard.scores[tag]))
            rank = "Next" if tag not in tags else "Heard" if heard.scores[tag] > 0 else "Closest"
            told.account.append(_standing(tag, heard.scores[tag], rank, example))
            if example:
                told.closest[-1].episode, told.closest[-1].likeness = example.episode, example.likeness
        told.account.append(f"The speech reached {clearance.speech_db:.0f} dB, {clearance.db:.0f} dB above the room.")
        if case.reported and (spans := (case.response or heard).unexplained):
            told.account.append(f"No word explains {sum(end - start for start, end in spans):.1f} s of it.")
        told.findings += [*self._withheld(case), *_unexplained(case), *_rivalry(heard)]
        if not heard.words and not case.reported:
            told.findings += self._missed(case, tags[0], matches[tags[0]], clearance)
        else:
            told.findings += [*_unfinished(heard), *_overlooked(heard)]
        if case.response and case.reported:
            told.findings = told.findings or [_unhindered(case.response)]
        return told

    def _withheld(self, case: _Case) -> Iterator[Finding]:
        """For the words that were heard, and not passed on."""
        settings, response = self._settings, case.response
        words = list({word.tag: word for word in case.heard.words if word.tag not in case.reported}.values())
        if words and case.stranger:
            text = f"It heard {_named(words)} in {case.stranger}, and obeys only {listed(settings.voices or ())}."
            yield Finding("voice", text, "Teach that voice and add it, or obey anyone.", ["settings", "--all-voices"])
            return
        heeded = {*settings.always, *settings.wake_words}
        active = None if settings.active is None else heeded.union(settings.active)
        if idle := [w for w in words if active is not None and active.isdisjoint({w.tag, f"{slot_of(w.tag)}="})]:
            text = f"It heard {_named(idle)}, but that is not among the active words."
            yield Finding("attention", text, "Make it active, or all words.", ["settings", "--all-active"])
        risky = [w for w in words if w not in idle and w.confidence < settings.min_confidence.get(w.tag, 0.0)]
        for word in risky:
            tag, least = word.tag, settings.min_confidence[word.tag]
            text = f"It was {word.confidence:.0%} sure of {tag}, and you require {least:.0%} of that word."
            yield Finding("confidence", text, "Teach it more takes, or require less.", teaching(tag), [tag])
        rest = [word for word in words if word not in idle + risky]
        asleep = settings.wake and not (response and response.attending)
        if unheeded := [word for word in rest if asleep and word.tag not in heeded]:
            remedy = f"Say {' or '.join(settings.wake_words)} first, and go on within {settings.wake_seconds:g} s."
            yield Finding("attention", f"It heard {_named(unheeded)}, but was not attending.", remedy)
        elif rest:
            yield Finding(
                "since", f"Listening again, with what it knows now, it hears {_named(rest)}.", "Say it again."
            )

    def _missed(self, case: _Case, tag: str, matches: Sequence[Resemblance], heard: Clearance) -> list[Finding]:
        """For an utterance with no word in it, of which `tag` came closest."""
        findings = [self._set_against(other) for other in matches[1:]]
        if is_clipped(case.samples):
            remedy = "Speak more softly, or turn the microphone's gain down."
            findings.append(Finding("level", "It was so loud that it was clipped.", remedy))
        if matches and self._critic and heard.db < self._critic.clearance_db:
            findings.append(self._drowned(heard, matches[0].episode))
        if not case.heard.voiced:
            findings.append(Finding("unvoiced", "It has no pitch, as a click or a whisper has none.", "Speak up."))
        return [*findings, self._unfamiliar(tag, case.heard.scores[tag], live=bool(case.response))]

    def _unfamiliar(self, tag: str, margin: float, live: bool) -> Finding:
        count, meant, tags = self._counts[tag], tag, [tag]
        if margin <= -FAR:
            text, meant, tags = "It is like none of the words that it knows.", "WORD", []
        elif count < ENOUGH_TAKES:
            text = f"It has only {counted(count, 'example')} of {tag}."
        else:
            text = f"It is not close enough to the {count} examples of {tag}."
        which = tag if tags else "one of its words"
        if live:
            return Finding("examples", text, f"If you said {which}, tell it so.", ["correct", meant], tags)
        return Finding("examples", text, f"If this is {which}, teach it in this voice and room.", teaching(meant), tags)

    def _set_against(self, other: Resemblance) -> Finding:
        episode = other.episode
        if self._critic and other.role == "aside":
            take = self._critic.odd[episode]
            text, remedy = f"It is like episode {episode}, which {fault_of(take)}.", "If that take is right, insist."
            return Finding("take", text, remedy, ["correct", "--episode", str(episode), "--yes"], take.tags, episode)
        text = f"It is like episode {episode}, which was marked as not a word to report."
        return Finding(
            "corrected", text, "If that was a mistake, erase it.", ["forget", "--episode", str(episode)], [], episode
        )

    def _drowned(self, heard: Clearance, episode: int) -> Finding:
        """The voice is to blame if it has sunk further than the room has risen, since the example was taught."""
        taught = clearance_of(speech_features(self._ears, self._brain.audio(episode)))
        sunk, risen = taught.speech_db - heard.speech_db, heard.noise_db - taught.noise_db
        if sunk > max(risen, 0):
            text = f"It was faint: {sunk:.0f} dB under its example, and only {heard.db:.0f} dB above the room."
            return Finding("level", text, CLOSER)
        text = f"It was noisy: the speech was only {heard.db:.0f} dB above the other sound."
        return Finding("noise", text, "Turn the other sound down, or come closer to the microphone.")


def _named(words: Sequence[Word]) -> str:
    return listed(word.tag for word in words)


def _outcome(case: _Case) -> str:
    said = f"It reported {' '.join(case.reported)}" if case.reported else "It reported no word"
    if not (case.response.decision == "unsure" if case.response else case.reported and case.heard.doubtful):
        return f"{said}."
    asked = (
        [word.tag for word in case.response.candidates[:3] if word.tag not in case.reported] if case.response else []
    )
    return f"{said}, and asked whether you meant {listed(asked)}." if asked else f"{said}, but was unsure."


def _standing(tag: str, margin: float, rank: str, example: Resemblance | None) -> str:
    how = f"{abs(margin):.1f} points {'over' if margin > 0 else 'short of'} the bar" if margin > -FAR else "far off"
    if example is None:
        return f"{rank}: {tag}, {how}."
    usual = f", where its examples are {example.usual:.0%} alike" if example.usual else ""
    return f"{rank}: {tag}, {how}. Episode {example.episode} matched best, at {example.likeness:.0%}{usual}."


def _contend(first: Word, second: Word) -> bool:
    same_slot = slot_of(first.tag) == slot_of(second.tag) != "" and first.command == second.command
    return first.tag != second.tag and (same_slot or (first.start < second.end and second.start < first.end))


def _rivalry(heard: Heard) -> Iterator[Finding]:
    for word in heard.words or heard.candidates[:1]:
        close = (other for other in heard.candidates if other.confidence > CLOSE * word.confidence)
        if rival := next((other for other in close if _contend(word, other)), None):
            text = f"{rival.tag} was a close rival of {word.tag}: {rival.confidence:.0%} against {word.confidence:.0%}."
            remedy = "Teach more takes of both, or choose words that differ more."
            yield Finding("rival", text, remedy, teaching(rival.tag), [rival.tag, word.tag])


def _overlooked(heard: Heard) -> Iterator[Finding]:
    """The likeliest near miss that lay beside the words, and not in the place of one."""
    for miss in [miss for miss in heard.candidates if not any(_contend(word, miss) for word in heard.words)][:1]:
        text = f"It nearly heard {miss.tag} as well, and was {miss.confidence:.0%} sure of that."
        yield Finding("examples", text, "If you said it, teach it among other words.", teaching(miss.tag), [miss.tag])


def _unfinished(heard: Heard) -> Iterator[Finding]:
    if heard.words and not heard.complete:
        text = "It is unlike any whole command that was taught, so it waits for more before it answers."
        yield Finding("incomplete", text, "If nothing is missing, teach commands of this form too.")


def _unexplained(case: _Case) -> Iterator[Finding]:
    """What the live agent said of that stands, as it may have heard the sound in several pieces."""
    heard, response = case.heard, case.response
    doubted = any(word.tag in case.reported for word in response.candidates) if response else heard.doubtful
    if not (case.reported and doubted):
        return
    told = response or heard
    if unfit := [w for w in told.words if any(a < (w.start + w.end) / 2 < b for a, b in told.unexplained)]:
        text = f"The sound fits {_named(unfit)} badly, and may be a word that it was not taught."
        yield Finding("unexplained", text, "If that is right, confirm it; if not, teach the word that you said.")
    else:
        text = "There was more in it than these words, which may change what they mean."
        yield Finding("unexplained", text, "Say the command alone, or teach it with those words in it.")


def _unhindered(response: Response) -> Finding:
    """`--no` denies every word of a response."""
    verdict, remedy = "--no", "If it was wrong, say so: it then looks for a take that caused it."
    if len(response.words) > 1:
        verdict, remedy = "TAG...", "If it was wrong, give all its right tags."
    return Finding(
        "none", "Nothing held that back.", remedy, ["correct", verdict, "--utterance", str(response.utterance)]
    )


def _silence(audio: Floats) -> Explanation:
    levels = levels_db(frames_of(audio, WINDOW, HOP)) if len(audio) >= WINDOW else np.array([SILENCE_DB])
    peak, usual = float(levels.max()), float(np.median(levels))
    if peak <= QUIETEST_DB:
        finding = Finding("level", f"It is all but silent: it reaches {peak:.0f} dB.", CLOSER)
    else:
        text = f"Nothing in it stands out from the noise: it lies at {usual:.0f} dB, and reaches {peak:.0f} dB."
        finding = Finding("noise", text, "Turn the other sound down, or come closer to the microphone.")
    return Explanation(0.0, len(audio) / RATE, [], peak, usual, [], ["It found no speech."], [finding])
