"""Fits a preset's statistics of background talk and sounds."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acorns.agent.learning import prior
from acorns.agent.presets import PRESETS
from acorns.launch import link
from acorns.launch.terminal import progress_bar, say
from acorns.protocols.audio import read_audio
from acorns.protocols.errors import AcornsError
from acorns.protocols.messages import require
from acorns.protocols.speech import Floats


def fit_prior(arguments: Namespace) -> None:
    def recordings(folder: Path) -> Iterator[Floats]:
        files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
        require(files, f"there are no recordings in {folder}")
        return (read_audio(path, 3600) for path in files)

    preset = PRESETS[link.known_preset(arguments.preset)]
    if not arguments.out and not os.environ.get("ACORNS_PRIORS"):
        raise AcornsError("give --out FILE, or set ACORNS_PRIORS to a folder: the shipped statistics are not replaced")
    out = arguments.out or prior.prior_path(preset)
    with progress_bar() as progress:
        sentences = recordings(arguments.sentences) if arguments.sentences else ()
        arrays = prior.fit_prior(preset, recordings(arguments.talk), recordings(arguments.sounds), sentences, progress)
    with out.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
    say(f"Wrote {out}.")
