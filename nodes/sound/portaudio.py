"""Sound devices, through PyAudio."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import soxr

from acorns.nodes.sound.batching import PERIOD
from acorns.protocols.channels import Downmix
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Floats

FLOAT32 = 1  # PortAudio's paFloat32
MOST_REAL_CHANNELS = 16  # a sound server claims 32 or more, and mixes them down itself
ALSA_PLUG_CHANNELS = 128  # what PortAudio gives for ALSA's converter
INSTALL = {"linux": "sudo apt install portaudio19-dev python3-dev gcc && ", "darwin": "brew install portaudio && "}


@dataclass(frozen=True, slots=True)
class Device:
    index: int
    name: str
    rate: int
    inputs: int
    outputs: int
    default_input: bool
    default_output: bool
    host: str  # the host API, such as ALSA or WASAPI. A device is listed once for each that reaches it


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Silences what ALSA and JACK write straight to descriptor 2. Python's own standard error goes on working."""
    os.environ.setdefault("JACK_NO_START_SERVER", "1")
    sys.stderr.flush()
    before, kept = sys.stderr, os.dup(2)
    with open(os.devnull, "w") as null, open(kept, "w", buffering=1, errors="backslashreplace") as sys.stderr:
        os.dup2(null.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            sys.stderr = before


def require_pyaudio() -> Any:
    try:
        import pyaudio
    except ImportError:
        command = f"{INSTALL.get(sys.platform, '')}{sys.executable} -m pip install pyaudio"
        raise AcornsError(
            f"microphones and speakers need PyAudio (the mic extra); install it with: {command}"
        ) from None
    return pyaudio


@contextmanager
def portaudio() -> Iterator[Any]:
    """PortAudio looks for devices only when it starts, so each use starts it anew."""
    try:
        system = require_pyaudio().PyAudio()
    except OSError as error:
        raise AcornsError(f"the sound system cannot be started: {error}") from None
    try:
        yield system
    finally:
        system.terminate()


def list_devices(system: Any) -> list[Device]:
    """Those of the default host API come first."""
    host = system.get_default_host_api_info()
    infos = enumerate(map(system.get_device_info_by_index, range(system.get_device_count())))
    return [
        Device(
            index,
            info["name"],
            int(info["defaultSampleRate"]),
            info["maxInputChannels"],
            info["maxOutputChannels"],
            index == host["defaultInputDevice"],
            index == host["defaultOutputDevice"],
            system.get_host_api_info_by_index(info["hostApi"])["name"],
        )
        for index, info in sorted(infos, key=lambda pair: pair[1]["hostApi"] != host["index"])
    ]


def stable_name(name: str) -> str:
    """A device's name without the card number, which changes when it is plugged in again."""
    return re.sub(r"\(hw:\d+,", "(hw:*,", name)


def find_device(devices: list[Device], name: str | None, output: bool = False, exact: bool = False) -> Device:
    """The device of this name, or the only one whose name holds it; the default one for no name."""
    kind = "speaker" if output else "microphone"
    usable = [device for device in devices if (device.outputs if output else device.inputs)]
    if not name:
        found = [device for device in usable if (device.default_output if output else device.default_input)]
    else:
        found = [device for device in usable if device.name == name]
        found = found or [device for device in usable if stable_name(device.name) == stable_name(name)]
        found = found or [device for device in usable if not exact and name.casefold() in device.name.casefold()]
    found = [device for device in found if device.host == found[0].host]  # the others are the same ones again
    if len({device.name for device in found}) > 1:
        raise AcornsError(f"{name!r} fits several devices: {', '.join(repr(device.name) for device in found)}")
    if not found:
        missing = f"there is no {kind} named {name!r}" if name else f"there is no default {kind}"
        raise AcornsError(f"{missing}; found {', '.join(repr(device.name) for device in usable) or 'none at all'}")
    return found[0]


def channel_count(device: Device, channel: int | None) -> int:
    """How many channels to open in order to get one of them, counted from 1, or all."""
    if channel is not None and not 1 <= channel <= device.inputs:
        raise AcornsError(f"{device.name!r} has the channels 1 to {device.inputs}, not {channel}")
    if device.inputs <= MOST_REAL_CHANNELS:
        return device.inputs
    return 1 if channel is None else max(channel, 2)


def recording_rate(system: Any, device: Device) -> int:
    """A sound server resamples well, and sooner than we can. ALSA's own converter may alias, so it is not asked to."""
    if MOST_REAL_CHANNELS < device.inputs < ALSA_PLUG_CHANNELS:
        with suppress(ValueError):  # a large mixing desk, perhaps
            system.is_format_supported(RATE, device.index, 1, FLOAT32)
            return RATE
    return device.rate


def record(system: Any, device: Device, channel: int | None, wanted: Callable[[], int] = lambda: 1) -> Iterator[Floats]:
    """Blocks of mono audio at the agent's rate, of about `wanted` periods. A device that stalls makes this hang."""
    channels, rate = channel_count(device, channel), recording_rate(system, device)
    resampler = cache(lambda: soxr.ResampleStream(rate, RATE, 1))  # on first use: it complains at exit if stuck here
    period, downmix = PERIOD * rate // RATE, Downmix()
    try:
        place = {"input_device_index": device.index, "frames_per_buffer": period}
        stream = system.open(rate, channels, FLOAT32, input=True, **place)
        while True:
            mono = np.frombuffer(stream.read(wanted() * period, exception_on_overflow=False), np.float32)
            if channels > 1:
                block = mono.reshape(-1, channels)
                mono = block[:, channel - 1].copy() if channel else downmix(block)
            if not np.abs(mono).max() <= 1:
                mono = np.nan_to_num(mono).clip(-1, 1)
            if len(mono := mono if rate == RATE else resampler().resample_chunk(mono)):
                yield mono
    except OSError as error:
        raise AcornsError(f"cannot record from {device.name!r}: {error.strerror or error}") from None


def play(system: Any, device: Device, samples: Floats, meanwhile: Callable[[], None] = lambda: None) -> None:
    """Returns once the samples have been played. `meanwhile` is called every second."""
    channels = min(device.outputs, 2)
    data = np.repeat(soxr.resample(samples, RATE, device.rate).clip(-1, 1), channels).astype(np.float32)
    try:
        stream = system.open(device.rate, channels, FLOAT32, output=True, output_device_index=device.index)
        for start in range(0, len(data), second := device.rate * channels):
            meanwhile()
            stream.write(data[start : start + second].tobytes())
        stream.stop_stream()
        stream.close()
    except OSError as error:
        raise AcornsError(f"cannot play on {device.name!r}: {error.strerror or error}") from None
