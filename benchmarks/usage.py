"""What a command costs, for the benchmarks of speed. For Linux."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import dataclass

ACORNS = [sys.executable, "-P", "-m", "acorns.launch"]
ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# A small process in between: a child's peak memory starts from that of its parent.
METER = """
import resource, subprocess, sys, time
start = time.monotonic()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.monotonic() - start, used.ru_maxrss * 1024 / 1e6)
sys.exit(code)
"""


@dataclass
class Usage:
    cpu_s: float
    wall_s: float
    peak_mb: float


def usage(command, text="", **variables):
    command, environment = list(map(str, command)), os.environ | ENVIRONMENT | variables
    done = subprocess.run(
        [sys.executable, "-c", METER, *command], input=text, capture_output=True, text=True, env=environment
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed: {done.stderr[-500:]}")
    return Usage(*map(float, done.stdout.split()))


def write_rows(path, rows):
    """A lesson of recordings, each with its tags."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("audio", "tags"), *((audio, " ".join(tags)) for audio, tags in rows)])
    return path


def report(name, **figures):
    figures = {key: float(f"{value:.3g}") if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"measure": name, **figures, "load": round(os.getloadavg()[0], 1)}), flush=True)
