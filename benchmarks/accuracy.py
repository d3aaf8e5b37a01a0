"""An engine for the speech folder's scorer: `acorns`, but each distinct lesson is taught only once.

    score.py --engine "python benchmarks/accuracy.py BRAINS [--no-check]"

BRAINS is a scratch folder for the taught brains. With --no-check, the matrices' activations alone decide.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from acorns.nodes.runtime.options import limit_threads

limit_threads()


def matrices_alone():
    from acorns.agent.decoding.lexicon import Lexicon
    from acorns.agent.matrices.concept import Match, activations, padded

    def match(self, concept, frames, at):
        start = max(0, at - 40)
        height = activations(padded(frames[start:]), concept.matrix[..., None], [concept.matrix_bias])[at - start, 0]
        odds = (1 - self.odds(concept).activation) * float(height)  # the spotter adds the rest
        start, no_fit = max(0, at + 1 - len(concept.template)), concept.template[:0, 0]
        return Match(odds, start, at + 1, 0.0, concept.check, no_fit, no_fit.astype(int))

    Lexicon.match = match


def main(brains, *arguments):
    from acorns.launch import cli

    if arguments[0] == "--no-check":
        arguments = arguments[1:]
        matrices_alone()
    if arguments[0] != "teach":
        sys.argv[1:] = arguments
        return cli.main()
    _, _, lesson, _, brain, *options = arguments
    kept = Path(brains, hashlib.sha256(Path(lesson).read_bytes() + repr(options).encode()).hexdigest()[:16])
    if not kept.exists():
        subprocess.run([sys.executable, "-P", "-m", "acorns.launch", *arguments], check=True)
        shutil.copytree(brain, kept)
    shutil.copytree(kept, brain, dirs_exist_ok=True)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
