"""An MCAP that Foxglove and Lichtblick show: JSON, in the part of JSON Schema that they read.

They take no null, no choice of types and no list of lists. So a nil field is left out, and an inner list is an object.
"""

import base64
import dataclasses
import json
import types
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from mcap.writer import Writer

from acorns.launch.terminal import describe
from acorns.protocols.codec import Envelope, jsonable
from acorns.protocols.messages import Audio, Gap, Response
from acorns.protocols.speech import RATE, Floats, Word

WAVEFORM_SAMPLES = RATE // 50
INFO, WARNING = 2, 3  # foxglove.Log's levels
SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def without_arrays(value: object) -> object:
    return {"shape": value.shape} if isinstance(value, np.ndarray) else jsonable(value)


def _record(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def schema_of(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Union:
        choices = [choice for choice in arguments if choice is not types.NoneType]
        return schema_of(choices[0]) if len(choices) == 1 else _record(type=schema_of(str))
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    if origin is list:
        item = schema_of(arguments[0])
        return {"type": "array", "items": _record(values=item) if item["type"] == "array" else item}
    if dataclasses.is_dataclass(hint):
        return _record(**{name: schema_of(inner) for name, inner in typing.get_type_hints(hint).items()})
    return {"type": SCALARS[hint]} if hint in SCALARS else _record()  # a map, or the outline of an array


def _viewable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _viewable(inner) for name, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple):
        return [{"values": _viewable(inner)} if isinstance(inner, list) else _viewable(inner) for inner in value]
    return value if type(value) in SCALARS else _viewable(without_arrays(value))


_TEXT, _WHOLE = schema_of(str), schema_of(int)
_TIME = _record(sec=_WHOLE, nsec=_WHOLE) | {"title": "time"}
_BYTES = _TEXT | {"contentEncoding": "base64"}
SCHEMAS = {
    "foxglove.RawAudio": _record(
        timestamp=_TIME, data=_BYTES, format=_TEXT, sample_rate=_WHOLE, number_of_channels=_WHOLE
    ),
    "foxglove.Log": _record(timestamp=_TIME, level=_WHOLE, message=_TEXT, name=_TEXT, file=_TEXT, line=_WHOLE),
    "acorns.Waveform": _record(low=schema_of(float), high=schema_of(float)),
    "acorns.Said": _record(tag=_TEXT),
}


def _nanoseconds(unix: float) -> int:
    return min(max(0, round(unix * 1e9)), 2**63)


def _timestamp(unix: float) -> dict[str, int]:
    return dict(zip(("sec", "nsec"), divmod(_nanoseconds(unix), 10**9), strict=True))


class _Export:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._channels = writer, dict[str, int]()

    def _write(self, topic: str, kind: str | type, unix: float, fields: dict[str, Any]) -> None:
        if topic not in self._channels:
            name = kind if isinstance(kind, str) else f"acorns.{kind.__name__}"
            schema = {"title": name} | (SCHEMAS[kind] if isinstance(kind, str) else schema_of(kind))
            number = self._writer.register_schema(name, "jsonschema", json.dumps(schema).encode())
            self._channels[topic] = self._writer.register_channel(f"/{topic}", "json", number)
        data, time = json.dumps(fields, ensure_ascii=False).encode(), _nanoseconds(unix)
        self._writer.add_message(self._channels[topic], time, data, time)

    def audio(self, unix: float, samples: Floats) -> None:
        data = base64.b64encode((samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()).decode()
        about = {"format": "pcm-s16", "sample_rate": RATE, "number_of_channels": 1}
        self._write("audio", "foxglove.RawAudio", unix, {"timestamp": _timestamp(unix), "data": data, **about})
        for start in range(0, len(samples), WAVEFORM_SAMPLES):
            part = samples[start : start + WAVEFORM_SAMPLES]
            span = {"low": round(float(part.min()), 5), "high": round(float(part.max()), 5)}
            self._write("waveform", "acorns.Waveform", unix + start / RATE, span)

    def message(self, envelope: Envelope) -> None:
        message, unix = envelope.message, envelope.header.unix
        self._write(envelope.topic, type(message), unix, _viewable(message))
        if isinstance(message, Word) and message.state == "committed":
            self._write("said", "acorns.Said", message.start_unix, {"tag": message.tag})
            # Just short of its end, where the next word may begin.
            self._write("said", "acorns.Said", message.end_unix - 0.001, {"tag": ""})
        elif isinstance(message, Response | Gap):
            level, text = (INFO, describe(message)) if isinstance(message, Response) else (WARNING, message.reason)
            line = {"timestamp": _timestamp(unix), "level": level, "message": text, "name": envelope.topic}
            self._write("log", "foxglove.Log", unix, line | {"file": "", "line": 0})


def write_for_viewers(out: Path, blocks: Iterable[Audio], envelopes: Iterable[Envelope]) -> None:
    with out.open("wb") as file:
        writer = Writer(file)
        writer.start(library="acorns")
        export = _Export(writer)
        for audio in blocks:
            if len(audio.samples):
                export.audio(audio.unix, audio.samples)
        for envelope in envelopes:
            export.message(envelope)
        writer.finish()
