"""Real sound servers with no sound card. PyAudio hears on `vmic` what is played into the sink `mic`."""

import importlib.util
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

AVAILABLE = bool(importlib.util.find_spec("pyaudio") and shutil.which("pulseaudio") and shutil.which("pactl"))


def private_home(folder):
    """An environment whose sound configuration is in this folder. The caches stay the user's."""
    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    return os.environ | {"HOME": str(folder), "XDG_RUNTIME_DIR": str(folder), "XDG_CACHE_HOME": cache}


class Pulse:
    def __init__(self, folder):
        self.socket = folder / "pulse.sock"
        self.env = private_home(folder) | {"PULSE_SERVER": f"unix:{self.socket}"}
        devices = {"vmic": "mic.monitor", "vspk": "spk", "vloop": "mic"}
        (folder / ".asoundrc").write_text(
            "".join(f"pcm.{n} {{ type pulse; device {d} }}\n" for n, d in devices.items())
        )
        self.start()

    def start(self):
        self.socket.unlink(missing_ok=True)
        modules = [f"module-native-protocol-unix socket={self.socket} auth-anonymous=1"]
        modules += [
            f"module-null-sink sink_name={n} rate=16000 channels=1 format=s16le norewinds=1" for n in ("mic", "spk")
        ]
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"]
        loads = [word for module in modules for word in ("-L", module)]
        self.process = subprocess.Popen(["pulseaudio", *options, *loads], env=self.env, stderr=subprocess.DEVNULL)
        deadline = time.monotonic() + 60
        while self.control("set-default-sink", "spk", check=False).returncode:
            assert time.monotonic() < deadline, "PulseAudio did not start"
            time.sleep(0.05)
        self.control("set-default-source", "mic.monitor")

    def control(self, *arguments, check=True):
        return subprocess.run(["pactl", *arguments], env=self.env, capture_output=True, text=True, check=check)

    def play(self, samples, sink="mic", starting=lambda: None):
        """Into the microphone or another sink, in real time. `starting` is called just before."""
        command = [
            "pacat",
            "-d",
            sink,
            "--raw",
            "--format=float32le",
            "--rate=16000",
            "--channels=1",
            "--latency-msec=200",
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=self.env) as player:
            starting()
            player.communicate(np.asarray(samples, "<f4").tobytes())
        assert player.returncode == 0

    def stop(self):
        self.process.kill()
        self.process.wait()
