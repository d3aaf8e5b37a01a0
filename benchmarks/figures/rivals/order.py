"""What the rivals' programs share. They run in an environment of their own, without acorns."""

import json
import sys
from types import SimpleNamespace

RATE = 16000


def serve(learn):
    """`learn` takes the order, and gives a function from a recording's path to its tags, each with a score."""
    order = SimpleNamespace(**json.load(sys.stdin))
    hear = learn(order)
    for path in order.recordings:
        print(json.dumps(hear(path)), flush=True)


def winners(candidates):
    """Of (score, start, end, tags), the best, then the best that overlaps none before, and so on."""
    kept = []
    for score, start, end, tags in sorted(candidates, key=lambda c: (c[0], c[2] - c[1]), reverse=True):
        if all(end <= first or last <= start for _, first, last, _ in kept):
            kept.append((score, start, end, tags))
    return [(tag, float(score)) for score, _, _, tags in kept for tag in tags]
