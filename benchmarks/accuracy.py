"""An engine for the speech folder's scorer: `acorns`, but each distinct lesson is taught only once.

    score.py --engine "python benchmarks/accuracy.py BRAINS"

BRAINS is a scratch folder for the taught brains.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from acorns.nodes.runtime.options import limit_threads

limit_threads()


def main(brains, *arguments):
    from acorns.launch import cli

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
