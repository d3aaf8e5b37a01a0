"""What the learner made of a take, in plain words. The command line and the page both show these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from acorns.protocols.messages import Response, Take
from acorns.protocols.speech import NOTHING

MOST_NAMED = 5
ENOUGH_TAKES = 3


@dataclass
class Finding:
    """Something that holds the agent back, and what to do about it."""

    cause: str  # one word, for programs
    text: str
    remedy: str
    command: list[str] = field(default_factory=list)  # the arguments of `acorns` that carry the remedy out
    tags: list[str] = field(default_factory=list)
    episode: int | None = None


def teaching(tag: str, takes: int = ENOUGH_TAKES) -> list[str]:
    return ["teach", tag, "--takes", str(takes)]


def listed(tags: Iterable[str]) -> str:
    return ", ".join(list(tags)[:MOST_NAMED])


def fault_of(take: Take) -> str:
    """What is wrong with a take, to follow its name."""
    word = listed(take.tags)
    fault = {
        "other_word": f"sounds like {listed(take.like)}, and not like the other takes of {word}",
        "unlike": f"is unlike the other takes of {word}",
        "talk": f"sounds like other talk, with no {word} in it",
        "cut_off": f"sounds like only a part of {word}",
        "denied": f"sounds like what you marked as not {word}",
    }[take.fault or "unlike"]
    return f"{fault}, so it is not used" if take.aside else f"{fault}; another take will show which is right"


def doubt_of(believed: Sequence[str]) -> str:
    """The same, for an episode whose tags a sleep has overruled."""
    return f"is taken for {' '.join(believed) or 'none of the words'}"


def warnings_of(takes: Sequence[Take]) -> list[str]:
    """For a new take, and after it the earlier ones that it has put in doubt."""
    new, *earlier = takes
    own = [f"it {fault_of(new)}"] if new.fault else [f"it sounds like {listed(new.like)}"] * bool(new.like)
    return own + [f"episode {take.episode} {fault_of(take)}" for take in earlier]


def progress_of(take: Take) -> list[str]:
    """Where the words of a take were found, and which need more."""
    places = ", ".join(f"{tag} at {start:.1f} to {end:.1f} s" for tag, (start, end) in take.found.items())
    lines = [f"found {places}"] if places else []
    if lost := [tag for tag in take.wanting if tag not in take.found]:
        lines.append(f"could not find {listed(lost)} in it: say another sentence that has it")
    if guessed := [tag for tag in take.wanting if tag in take.found]:
        lines.append(f"that is a guess so far: it needs another sentence with {listed(guessed)}, and other words")
    return lines


def passed_trial(tags: Iterable[str], response: Response) -> bool:
    return {word.tag for word in response.words} == set(tags) - {NOTHING}
