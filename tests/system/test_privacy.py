"""With the encoder on the disk, nothing leaves the machine, and nothing is left to tell it by."""

import os
import subprocess
import sys
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from acorns.agent.parts.frontend import EncoderUnavailable
from acorns.agent.presets import PRESETS

from harness import PATIENCE, need

# In a namespace with no route at all, the kernel counts each attempt to reach an address, a name server's too.
PROGRAM = """
import re, socket, time
from contextlib import suppress
from pathlib import Path
import numpy as np
from acorns.agent.library import Pupil

def attempts():
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    six = Path("/proc/net/snmp6")
    more = re.search(r"Ip6OutNoRoutes\\s+(\\d+)", six.read_text())[1] if six.exists() else 0
    return int(values[names.index("OutNoRoutes")]) + int(more)

Pupil().recognize(np.zeros(16000, np.float32))
time.sleep(11)  # onnxruntime would call home after nine seconds
made = attempts()
with suppress(OSError):
    socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", 9))  # which is down too
print(made, attempts() > made)
"""


def test_the_library_reaches_for_no_network_and_writes_no_device_id(tmp_path):
    isolated = ["unshare", "--net"]
    need(sys.platform == "linux" and subprocess.run([*isolated, "true"]).returncode == 0, "a network namespace")
    try:
        PRESETS["default"].ears()
    except EncoderUnavailable:
        need(False, "the speech encoder")
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "ACORNS_ENCODER") if name in os.environ}
    environment = kept | {"HOME": str(tmp_path), "HF_HUB_CACHE": HF_HUB_CACHE}
    command = [*isolated, sys.executable, "-P", "-c", PROGRAM]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout.split() == ["0", "True"], done.stderr
    assert {path.relative_to(tmp_path).parent for path in tmp_path.rglob("*") if path.is_file()} <= {
        Path(".cache/acorns")
    }
