"""The devices command."""

import threading
from argparse import Namespace
from concurrent.futures import Future

import numpy as np

from acorns.agent.hearing.endpoints import is_clipped
from acorns.launch.terminal import note, say, say_json, say_table
from acorns.nodes.sound import portaudio
from acorns.protocols.errors import AcornsError
from acorns.protocols.speech import RATE, Floats

TEST_SECONDS = 3


def find_devices() -> list[portaudio.Device]:
    with portaudio.quiet_libraries(), portaudio.portaudio() as system:
        return portaudio.list_devices(system)


def devices(arguments: Namespace) -> int:
    found = find_devices()
    if arguments.test:
        return _test(portaudio.find_device(found, arguments.device), arguments)
    if arguments.json:
        for device in found:
            say_json(device)
    elif found:
        rows = [(d.name, d.host, d.inputs, d.outputs, d.rate, "default microphone" * d.default_input) for d in found]
        say_table([("name", "through", "inputs", "outputs", "rate", ""), *rows])
    else:
        note("There are no sound devices.")
    return 0


def _test(device: portaudio.Device, arguments: Namespace) -> int:
    portaudio.channel_count(device, arguments.channel)
    note(f"Recording {TEST_SECONDS} s from {device.name}: say something")
    samples = _record(device, arguments.channel)
    frames = samples[: len(samples) // 480 * 480].reshape(-1, 480)
    noise, level = np.percentile(10 * np.log10(frames.var(axis=1) + 1e-11), [10, 97]).tolist()
    if not samples.any():
        verdict = "It gives only zeros: it is muted, or this program may not use it."
    elif is_clipped(samples):
        verdict = "It is clipping: turn its gain down."
    elif level - noise < 15:
        verdict = "Nothing stood out from the noise: speak up, come closer, or try another device."
    else:
        verdict = "Good."
    if arguments.json:
        say_json({"device": device.name, "rate": device.rate, "level_db": level, "noise_db": noise, "verdict": verdict})
    else:
        say(f"Level {level:.0f} dB, noise {noise:.0f} dB (0 is full scale). {verdict}")
    return int(not samples.any())


def _record(device: portaudio.Device, channel: int | None) -> Floats:
    """In a thread, as a stalled device never returns."""
    result: Future[Floats] = Future()

    def work() -> None:
        blocks: list[Floats] = []
        try:
            with portaudio.portaudio() as system:
                for block in portaudio.record(system, device, channel):
                    blocks.append(block)
                    if sum(map(len, blocks)) >= TEST_SECONDS * RATE:
                        break
            result.set_result(np.concatenate(blocks))
        except AcornsError as error:
            result.set_exception(error)

    with portaudio.quiet_libraries():
        threading.Thread(target=work, daemon=True).start()
        try:
            return result.result(TEST_SECONDS + 7)
        except TimeoutError:
            raise AcornsError(f"{device.name!r} gives no audio") from None
