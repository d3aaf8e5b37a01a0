import pytest

from acorns.nodes.sound.portaudio import Device, find_device
from acorns.protocols.errors import AcornsError

WINDOWS = [
    ("Microphone (Jabra Speak 510 USB", "MME"),  # which cuts a name at 31 characters
    ("Microphone Array (Realtek Audio", "MME"),
    ("Microphone (Jabra Speak 510 USB)", "Windows DirectSound"),
    ("Microphone (Jabra Speak 510 USB)", "Windows WASAPI"),
    ("Line In (Realtek HD Audio Line input)", "Windows WDM-KS"),
]


def test_a_device_that_several_host_apis_list_is_one_device():
    devices = [Device(n, name, 44100, 1, 0, n == 0, False, host) for n, (name, host) in enumerate(WINDOWS)]
    assert [find_device(devices, name).index for name in ("jabra", "realtek", "line in", None)] == [0, 1, 4, 0]
    with pytest.raises(AcornsError, match="fits several"):
        find_device(devices, "microphone")
