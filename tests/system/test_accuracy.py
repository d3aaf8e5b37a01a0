"""A quick check on real speech, through the scorer. docs/accuracy.md has the whole table."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"
SPEECH = SHARED / "speech"


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the recordings in ../shared/speech")
def test_strangers_are_understood_and_unknown_words_refused():
    engine = f"'{sys.executable}' -P -m acorns.launch"
    done = subprocess.run([sys.executable, SPEECH / "score.py", "--engine", engine, "strangers"], capture_output=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["forced"] >= 96 and figures["exact"] >= 90 and figures["false"] <= 3, figures
