"""Writes the trained ear into the package: `python -m training.export WORK`."""

import argparse
import hashlib
from pathlib import Path

import numpy as np
import torch

from acorns.agent.hearing.encoder import source_file
from acorns.agent.hearing.moonshine import pretrained
from acorns.agent.hearing.shape import WEIGHTS
from training.network import Ear


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    ear = Ear(pretrained(source_file()))
    steps, state, *_ = torch.load(parser.parse_args().work / "ear.pt")
    ear.load_state_dict(state)
    arrays = {name: tensor.detach().half().contiguous().numpy() for name, tensor in ear.trained().items()}
    key = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()[:8]
    np.savez_compressed(WEIGHTS, allow_pickle=False, key=np.array(key), **arrays)
    print(f"Wrote {WEIGHTS}, after {steps} steps: {WEIGHTS.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
