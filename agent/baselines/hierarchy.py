"""Viterbi search in a hierarchical hidden Markov model: an utterance calls words, and a word's states call units."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acorns.agent.numeric.jit import kernel
from acorns.protocols.speech import Floats

NEVER = -1e6  # the log probability of a transition that was pruned


class Network(NamedTuple):
    """Log probabilities. The words' states are numbered in one row, word after word."""

    stay: Floats  # unit: of going on for another frame
    leave: Floats  # unit: of returning to the state that called it
    units: NDArray[np.int64]  # state by branch: the units that it may call
    calls: Floats  # state by branch
    steps: Floats  # state by 3: when its unit returns, of moving 0, 1 or 2 states on
    firsts: NDArray[np.int64]  # each word's first state, and then the number of states
    follows: Floats  # word by word: of coming right after it
    opens: Floats  # word: of coming after the filler, which is anything else
    credits: Floats  # word: added for each of its frames, as the filler takes the best unit and would always win


class Tokens(NamedTuple):
    """The best paths up to the last frame. Scores are relative to the filler's, which explains a frame at no cost."""

    inside: Floats  # state by branch
    inside_marks: NDArray[np.int64]  # state, branch, then the frames at which the word and the call began
    returned: Floats  # state
    word_starts: NDArray[np.int64]  # state
    best: Floats  # at each frame boundary, of a path that is between words


def begin(network: Network, most_frames: int) -> Tokens:
    shape = network.units.shape
    inside, returned = np.full(shape, NEVER, np.float32), np.full(shape[0], NEVER, np.float32)
    marks = np.zeros((*shape, 2), np.int64), np.zeros(shape[0], np.int64)
    return Tokens(inside, marks[0], returned, marks[1], np.zeros(most_frames + 1, np.float32))


@kernel
def search(network: Network, tokens: Tokens, fits: Floats, first: int) -> tuple[Any, Any, Any, Any]:
    """Go on through frames, given how well each unit fits each.

    For each frame and word: what it gains by ending there, and its start. For each frame and state: when the call
    that returns there began, and the step by which a call that begins there came (-1 at a word's start).
    """
    stay, leave, units, calls, steps, firsts, follows, opens, credits = network
    inside, inside_marks, returned, word_starts, best = tokens
    words, states = len(opens), len(returned)
    gains, starts = np.empty((len(fits), words), np.float32), np.empty((len(fits), words), np.int64)
    called, came = np.empty((len(fits), states), np.int64), np.empty((len(fits), states), np.int64)
    entries = np.empty(words, np.float32)
    for row in range(len(fits)):
        now = first + row
        for word in range(words):
            entries[word] = best[now] + opens[word]
        for before in range(words):
            ended = returned[firsts[before + 1] - 1]
            if ended > best[now] - 5:
                for word in range(words):
                    entries[word] = max(entries[word], ended + follows[before, word])
        best[now + 1] = best[now]
        for word in range(words):
            for state in range(firsts[word + 1] - 1, firsts[word] - 1, -1):
                entry, start, by = (entries[word] if state == firsts[word] else np.float32(NEVER)), now, -1
                for step in range(min(3, state - firsts[word] + 1)):
                    score = returned[state - step] + steps[state - step, step]
                    if score > entry:
                        entry, start, by = score, word_starts[state - step], step
                top, chosen = np.float32(NEVER), 0
                for branch in range(units.shape[1]):
                    unit = units[state, branch]
                    score = inside[state, branch] + stay[unit]
                    if entry + calls[state, branch] > score:
                        score = entry + calls[state, branch]
                        inside_marks[state, branch, 0], inside_marks[state, branch, 1] = start, now
                    inside[state, branch] = score + fits[row, unit] + credits[word]
                    if inside[state, branch] + leave[unit] > top:
                        top, chosen = inside[state, branch] + leave[unit], branch
                returned[state], came[row, state], called[row, state] = top, by, inside_marks[state, chosen, 1]
                word_starts[state] = inside_marks[state, chosen, 0]
            last = firsts[word + 1] - 1
            starts[row, word] = word_starts[last]
            gains[row, word] = returned[last] - best[starts[row, word]]
            best[now + 1] = max(best[now + 1], returned[last])
    return gains, starts, called, came


def best_visit(network: Network, fits: Floats) -> list[tuple[int, int, int, int]]:
    """The best path through a network of one word: the state, the first and the end frame, and the step, of each call.

    It is empty if the frames are too few for the word.
    """
    once = network._replace(opens=np.full(1, -1e4, np.float32))  # so that no path goes through the word twice
    gains, _, called, came = search(once, begin(once, len(fits)), fits, 0)
    end, state, visits = int(gains[:, 0].argmax()) + 1, len(network.units) - 1, []
    while gains.max() > NEVER / 2:
        first = int(called[end - 1, state])
        step = int(came[first, state])
        visits.append((state, first, end, step))
        if step < 0:
            break
        end, state = first, state - step
    return visits[::-1]
