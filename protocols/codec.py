"""Messages to msgpack and back. Decoding follows the dataclass's annotations, and lets nothing else through."""

import dataclasses
import math
import threading
import types
import typing
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import msgpack
import numpy as np
from numpy.typing import NDArray

from acorns.protocols.errors import AcornsError
from acorns.protocols.limits import MAX_MESSAGE_BYTES
from acorns.protocols.speech import Floats
from acorns.protocols.topics import ORDERS, PROTOCOL_VERSION, TOPIC_OF, TOPICS

type Reader = Callable[[Any], Any]
ARRAYS: dict[Any, str] = {Floats: "<f4", NDArray[np.uint8]: "|u1"}
MAX_TEXT = 1000
KEPT_BYTES = 1 << 18  # a packer is used again, unless a message has made its buffer larger than this
_thread = threading.local()


class Malformed(AcornsError):
    """A message that cannot be used. It keeps what could be read of its origin, so that the sender can be told."""

    topic = ""
    sender = ""
    id = ""


@dataclass(slots=True)
class Header:
    source: str  # the sender's name
    run: str  # differs each time the sender starts
    seq: int  # counts the messages of this run on this topic
    sample: int = 0  # how far the sender had come in the stream
    unix: float = 0.0  # when it was sent


@dataclass(slots=True)
class Envelope:
    topic: str
    header: Header
    message: Any
    missed: int = 0  # messages of this run and topic that were lost just before it


def encode(message: object, header: Header) -> list[bytes]:
    """The two frames of a message: its topic, and its header and body."""
    payload = pack({"v": PROTOCOL_VERSION, **_shallow(header), "body": message})
    if len(payload) > MAX_MESSAGE_BYTES:
        raise AcornsError(f"a message of {len(payload)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
    return [TOPIC_OF[type(message)].encode(), payload]


def decode(frames: Sequence[bytes], strict: Container[str] = ORDERS) -> Envelope:
    """The message in these frames. Raises Malformed, and nothing else, whatever they hold.

    Unknown fields are ignored, so that the protocol can grow, except in the body of a `strict` topic.
    """
    topic, fields, body = frames[0][:40].decode(errors="replace") if frames else "", None, None
    try:
        if len(frames) != 2:
            raise Malformed(f"a message has 2 frames, not {len(frames)}")
        if topic not in TOPICS:
            raise Malformed("there is no such topic")
        if len(frames[1]) > MAX_MESSAGE_BYTES:
            raise Malformed(f"{len(frames[1])} bytes are over the limit of {MAX_MESSAGE_BYTES}")
        fields = _expect(unpack(frames[1]), dict)
        version, body = fields.pop("v", None), fields.pop("body", None)
        if version != PROTOCOL_VERSION:
            raise Malformed(f"v must be {PROTOCOL_VERSION}, the version of this protocol")
        header = from_plain(Header, fields, strict=False)
        return Envelope(topic, header, from_plain(TOPICS[topic].message, body, topic in strict))
    except AcornsError as cause:
        error = Malformed(str(cause)[:300])
        error.topic, error.sender, error.id = topic, _text_in(fields, "source"), _text_in(body, "id")
        raise error from None


def pack(value: object) -> bytes:
    # Paths need not be text.
    packer = vars(_thread).pop("packer", None) or msgpack.Packer(default=_packable, unicode_errors="replace")
    packed: bytes = packer.pack(value)
    if len(packed) <= KEPT_BYTES:
        _thread.packer = packer
    return packed


def unpack(data: bytes) -> Any:
    try:
        return msgpack.unpackb(data)
    except ValueError, TypeError, msgpack.UnpackException:
        raise Malformed("it is not msgpack with text keys") from None


def from_plain[T](kind: type[T], value: Any, strict: bool = True) -> T:
    """The dataclass that these maps and lists stand for."""
    message: T = _reader(typing.cast(Any, kind), strict)(value)
    return message


def jsonable(value: Any) -> Any:
    """A `default` for `json.dumps`: messages as objects, arrays as lists, bytes as their count."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return {"bytes": len(value)} if isinstance(value, bytes) else _shallow(value)


def _packable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        array = value.astype("<f4" if value.dtype.kind == "f" else value.dtype, copy=False)
        return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}
    return value.item() if isinstance(value, np.generic) else _shallow(value)


def _shallow(message: Any) -> dict[str, Any]:
    plain = {}
    for name, needs_type in _layout(message.__class__):
        value = getattr(message, name)
        if needs_type:
            value = list(map(_typed, value)) if isinstance(value, list) else _typed(value)
        plain[name] = value
    return plain


def _typed(message: Any) -> dict[str, Any]:
    return {"type": type(message).__name__, **_shallow(message)}


@cache
def _layout(kind: Any) -> list[tuple[str, bool]]:
    """Each field's name, and whether it may hold several kinds of message, which must then say their type."""
    hints = typing.get_type_hints(kind)
    inner = {name: typing.get_args(h)[0] if typing.get_origin(h) is list else h for name, h in hints.items()}
    return [(f.name, len(_choices(inner[f.name])) > 1) for f in dataclasses.fields(kind)]


def _choices(hint: Any) -> list[Any]:
    if typing.get_origin(hint) is not typing.Union:
        return []
    return [choice for choice in typing.get_args(hint) if choice is not types.NoneType]


def _text_in(fields: Any, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value[:100] if isinstance(value, str) else ""


def _expect(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise Malformed(f"expected {kind.__name__}, not {'nil' if value is None else type(value).__name__}")
    return value


def _read_float(value: Any) -> Any:
    if type(value) is not float:
        value = float(value) if type(value) is int else _expect(value, float)
    if not -1e15 < value < 1e15:
        raise Malformed(f"{value} is not a usable number")
    return value


def _read_int(value: Any) -> Any:
    if type(value) is not int or not -(2**62) < value < 2**62:
        raise Malformed(f"{_expect(value, int)} is out of range")
    return value


def _read_text(value: Any) -> Any:
    if type(value) is not str or len(value) > MAX_TEXT:
        _expect(value, str)
        raise Malformed(f"the text is longer than {MAX_TEXT} characters")
    return value


def _read_array(value: Any, dtype: str) -> Any:
    if _expect(value, dict).get("dtype") != dtype:
        raise Malformed(f"expected an array of dtype {dtype}")
    shape, data, room = _expect(value.get("shape"), list), _expect(value.get("data"), bytes), 1
    for length in shape[:4]:
        room *= _read_int(length) or 1
    if not 0 < len(shape) <= 3 or min(shape) < 0 or room > MAX_MESSAGE_BYTES:
        raise Malformed("the array's shape is out of range")
    if math.prod(shape) * int(dtype[2:]) != len(data):
        raise Malformed("the array's shape does not match its data")
    # A copy is writable, so that numba compiles no second, read-only version of its kernels.
    array = np.ndarray(shape, dtype, bytearray(data))
    if dtype == "<f4" and 0 in np.isfinite(array).tobytes():  # `all` takes longer to start than this to finish
        raise Malformed("the array holds NaN or infinity")
    return array


def _read_literal(value: Any, allowed: tuple[str, ...]) -> str:
    if _expect(value, str) not in allowed:
        raise Malformed(f"expected one of {', '.join(allowed)}")
    return str(value)


def _read_choice(value: Any, kinds: dict[str, Any], strict: bool) -> Any:
    name = _read_literal(_expect(value, dict).pop("type", None), tuple(kinds))
    return _reader(kinds[name], strict)(value)


def _dataclass_reader(kind: Any, strict: bool) -> Reader:
    readers = {name: _reader(hint, strict) for name, hint in typing.get_type_hints(kind).items()}
    missing = dataclasses.MISSING
    required = [f.name for f in dataclasses.fields(kind) if f.default is missing and f.default_factory is missing]

    def read(value: Any) -> Any:
        fields = {}
        for name, raw in _expect(value, dict).items():
            if name not in readers:
                if strict:
                    raise Malformed(f"there is no field {name!r}")
                continue
            try:
                fields[name] = readers[name](raw)
            except AcornsError as error:
                raise Malformed(f"{name}: {error}") from None
        for name in required:
            if name not in fields:
                raise Malformed(f"the field {name} is missing")
        return kind(**fields)

    return read


@cache
def _reader(hint: Any, strict: bool) -> Reader:
    origin, arguments, choices = typing.get_origin(hint), typing.get_args(hint), _choices(hint)
    if hint in ARRAYS:
        return lambda value: _read_array(value, ARRAYS[hint])
    if len(choices) > 1:
        kinds = {choice.__name__: choice for choice in choices}
        return lambda value: _read_choice(value, kinds, strict)
    if choices:
        present = _reader(choices[0], strict)
        return lambda value: None if value is None else present(value)
    if origin is Literal:
        return lambda value: _read_literal(value, arguments)
    if origin is list:
        item = _reader(arguments[0], strict)
        return lambda value: [item(raw) for raw in _expect(value, list)]
    if origin is dict:
        entry = _reader(arguments[1], strict)
        return lambda value: {_read_text(key): entry(raw) for key, raw in _expect(value, dict).items()}
    if dataclasses.is_dataclass(hint):
        return _dataclass_reader(hint, strict)
    scalars: dict[Any, Reader] = {float: _read_float, int: _read_int, str: _read_text}
    return scalars.get(hint, lambda value: _expect(value, hint))
