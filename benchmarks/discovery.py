"""Measures the methods of discovery, for docs/research.md.

python benchmarks/discovery.py purity SPEECH/tasks/grid     # every method on the lessons, with their tags hidden
python benchmarks/discovery.py scale FILE...                # CPU time and peak memory of the command on these files
python benchmarks/discovery.py noise                        # CSSR and multigrams on ten noisy words
"""

import csv
import os
import resource
import subprocess
import sys
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from acorns.agent.discovery.cssr import MAX_ENTROPY, RESOLUTION, cssr
from acorns.agent.discovery.methods import METHODS, discover
from acorns.agent.discovery.multigrams import multigrams
from acorns.agent.discovery.stretches import listen
from acorns.agent.numeric.alignment import align
from acorns.agent.parts.frames import unit
from acorns.agent.presets import PRESETS
from acorns.protocols.audio import read_blocks
from acorns.protocols.speech import RATE

LARGEST = 20


def hear(lesson, ears):
    """Each row, with its words, its stretches, and their frames and times end to end."""
    with lesson.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for source, row in enumerate(rows):
        stretches = row["stretches"] = list(listen(ears, read_blocks(lesson.parent / row["audio"]), source))
        row["words"] = row["tags"].split()
        row["frames"] = np.array([frame for s in stretches for frame in s.frames])
        row["clock"] = np.array(
            [(s.sample + (n + 0.5) * s.hop) / RATE for s in stretches for n in range(len(s.frames))]
        )
        row["spans"] = [tuple(map(float, span.split("-"))) for span in row.get("times", "").split()]
    return rows


def lend_times(timed, rows):
    """Gives the rows model-labelled word times, by aligning each with the mean sayings of its words."""
    sayings = defaultdict(list)
    for row in timed:
        for word, (start, end) in zip(row["words"], row["spans"], strict=True):
            if (inside := (start <= row["clock"]) & (row["clock"] < end)).any():
                sayings[word].append(row["frames"][inside])
    means = {}
    for word, some in sayings.items():
        length = int(np.median([len(frames) for frames in some]))
        means[word] = unit(np.mean([f[np.linspace(0, len(f) - 1, length).round().astype(int)] for f in some], axis=0))
    for row in rows:
        if len(frames := row["frames"]):
            parts = [means.get(word, np.zeros_like(frames[:6])) for word in row["words"]]
            path = align(np.concatenate(parts), frames)[1]
            edges = row["clock"][np.append(path, path[-1])[np.cumsum([0, *map(len, parts)])]]
            row["spans"] = list(pairwise(edges))


def judge(name, rows, method):
    began = time.process_time()
    found = discover((stretch for row in rows for stretch in row["stretches"]), method)
    seconds, size, by_times, by_tags, phrases = time.process_time() - began, 0, [], 0, set()
    for group in found.groups[:LARGEST]:
        covered = Counter(
            tuple(
                word
                for word, (start, end) in zip(rows[each.source]["words"], rows[each.source]["spans"], strict=True)
                if min(end, each.end / RATE) - max(start, each.start / RATE) > (end - start) / 2
            )
            for each in group.occurrences
        )
        phrase, count = next((pair for pair in covered.most_common() if pair[0]), ((), 0))
        phrases.add(phrase)
        by_times.append((count, len(group.occurrences)))
        by_tags += max(Counter(word for each in group.occurrences for word in rows[each.source]["words"]).values())
        size += len(group.occurrences)
    print(
        f"{name} {method}: {len(found.groups)} groups; the top hold {size} sayings of {len(phrases - {()})} phrases;"
        f" purity by times {sum(count for count, _ in by_times) / max(size, 1):.1%}"
        f" ({sum(count >= 0.9 * of for count, of in by_times)} groups at 90% or more),"
        f" by tags {by_tags / max(size, 1):.1%}; {seconds:.1f} s",
        f"; {found.automaton.states} states" if found.automaton else "",
    )


def purity(task, preset="default"):
    ears = PRESETS[preset].ears()
    lessons, timed = hear(Path(task, "a.teach.csv"), ears), hear(Path(task, "a.test.csv"), ears)
    lend_times(timed, lessons)
    judge("tests", timed, "dpngram")
    for method in METHODS:
        judge("lessons", lessons, method)


def scale(*files):
    subprocess.run([sys.executable, "-P", "-m", "acorns.launch", "discover", *files], stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    minutes = sum(len(block) for file in files for block in read_blocks(Path(file))) / RATE / 60
    print(f"{minutes:.1f} min: {used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss // 1024} MB")


def noise():
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
    from babble import babble

    recovered = []
    for words, phones in (babble(seed, 3000) for seed in range(10)):
        found = {multigram.symbols for multigram in multigrams([phones])}
        recovered.append(f"{len(found & set(words))} of {len(found)}")
    print("multigrams that are words:", ", ".join(recovered))
    _, phones = babble(0, 170_000)
    for tolerance in ((0, 0), (RESOLUTION, MAX_ENTROPY)):
        states = {history: cssr([phones], history, 0.001, *tolerance).states for history in (2, 4, 6, 8, 10, 12, 16)}
        print(f"{len(phones)} phones, resolution and entropy {tolerance}: {states}")


if __name__ == "__main__":
    {"purity": purity, "scale": scale, "noise": noise}[sys.argv[1]](*sys.argv[2:])
