"""Which nodes find the ROS bridge, and how soon: DDS participants that are set up as ROS's are, in network namespaces.

    sudo python benchmarks/ros_discovery.py [--late SECONDS] [--fastdds PROGRAM] [--cyclone PYTHON]

It needs g++, libfastrtps-dev and libfastcdr-dev. A node has found the bridge once messages have gone both ways.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

SUPPORT = Path(__file__).parents[1] / "tests" / "support"
sys.path.insert(0, str(SUPPORT))
from harness import ACORNS, Background  # noqa: E402
from namespaces import cabled  # noqa: E402
from ros_node import SETUPS  # noqa: E402

PATIENCE_SECONDS = 10


def found_after(command):
    began = time.monotonic()
    limited = ["timeout", str(PATIENCE_SECONDS), *map(str, command)]
    with subprocess.Popen(limited, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as node:

        def nag():
            with suppress(OSError):
                while node.poll() is None:
                    node.stdin.raw.write(b'["/acorns/feedback", "{broken"]\n')
                    time.sleep(0.1)

        with ThreadPoolExecutor() as pool:
            pool.submit(nag)
            heard = any(b"not JSON" in line for line in node.stdout)
            node.terminate()
    return round(time.monotonic() - began, 1) if heard else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--late", type=float, default=35, help="the nodes start this long after the bridge")
    parser.add_argument("--fastdds", type=Path, help="fastdds_node.cpp, if it is built already")
    parser.add_argument("--cyclone", default=sys.executable, help="a Python with the nodes' version of cyclonedds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fast = arguments.fastdds or Path(scratch, "node")
        if not fast.exists():
            source = Path(__file__).with_name("fastdds_node.cpp")
            subprocess.run(["g++", "-o", fast, source, "-lfastrtps", "-lfastcdr", "-pthread"], check=True)
        nodes = {f"Fast DDS, {setup}": [fast, setup] for setup in ("subnet", "whitelist", "peers")}
        nodes |= {f"Cyclone, {setup}": [arguments.cyclone, SUPPORT / "ros_node.py", setup] for setup in SETUPS}

        def bridged(options):
            with (
                cabled() as (here, there),
                Background([*here, *ACORNS, "ros", "--brain", scratch, "--domain", "0", *options]) as bridge,
            ):
                bridge.await_log("Bridging")
                time.sleep(arguments.late)
                seconds = {name: found_after([*here, *node]) for name, node in nodes.items()}
                away = {name: node for name, node in nodes.items() if "subnet" in name}
                seconds |= {f"{name}, another machine": found_after([*there, *node]) for name, node in away.items()}
                bridge.log.clear()
            print(json.dumps({"options": options, **seconds}), flush=True)

        with ThreadPoolExecutor() as pool:
            list(pool.map(bridged, [[], ["--network"]]))


if __name__ == "__main__":
    main()
