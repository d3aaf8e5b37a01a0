"""onnxruntime, with its telemetry off. Import it from here, and from nowhere else.

Its Linux wheel writes a device id under the home folder and calls a Microsoft host, unless this variable is set before
it is loaded. Its own `disable_telemetry_events` prevents neither, but is the switch on Windows.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime  # noqa: TID251

onnxruntime.disable_telemetry_events()

__all__ = ["onnxruntime"]
