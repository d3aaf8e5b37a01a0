"""The ROS types that the bridge speaks: their definitions, their hashes, and their forms in DDS."""

import os
from pathlib import Path
from typing import Any

from cyclonedds.idl import make_idl_struct, types
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from acorns.protocols.errors import AcornsError

STRING = "std_msgs/msg/String"
SPEECH, VOICES = "hri_msgs/msg/LiveSpeech", "hri_msgs/msg/IdsList"
INTENT = "hri_actions_msgs/msg/Intent"
AUDIO = "audio_common_msgs/msg/AudioData"
PARTICIPANT = "rmw_dds_common/msg/ParticipantEntitiesInfo"
NODE, GID = "rmw_dds_common/msg/NodeEntitiesInfo", "rmw_dds_common/msg/Gid"
DEFINITIONS = {
    "builtin_interfaces/msg/Time": "int32 sec; uint32 nanosec",
    "std_msgs/msg/Header": "builtin_interfaces/Time stamp; string frame_id",
    STRING: "string data",
    # Releases end in neither, one or both of the last two fields. A reader passes over those that it lacks.
    SPEECH: "std_msgs/Header header; string incremental; string final; float64 confidence; "
    "string locale; string language",
    VOICES: "std_msgs/Header header; string[] ids",
    INTENT: "string intent; string data; string source; string modality; uint8 priority; float32 confidence",
    AUDIO: "uint8[] data",
    NODE: "string<=256 node_namespace; string<=256 node_name; Gid[] reader_gid_seq; Gid[] writer_gid_seq",
    PARTICIPANT: "Gid gid; NodeEntitiesInfo[] node_entities_info_seq",
}
# Cyclone 0.10 knows a uint8 only as an octet, which later bindings call a byte.
PRIMITIVES = {"string": str, "bool": bool, "uint8": getattr(types, "byte", types.uint8)}
CHANGEABLE = (SPEECH, INTENT)  # so the robot's own definitions hold, if its workspace is sourced


def _installed(kind: str) -> Path | None:
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    return next((path for prefix in prefixes if (path := Path(prefix, "share", f"{kind}.msg")).is_file()), None)


class Interfaces:
    def __init__(self, gid_bytes: int = 16) -> None:
        self._store = get_typestore(Stores.EMPTY)
        self.structs: dict[str, Any] = {}
        for kind, fields in ({GID: f"uint8[{gid_bytes}] data"} | DEFINITIONS).items():
            path = _installed(kind) if kind in CHANGEABLE else None
            try:
                text = path.read_text("utf-8") if path else fields.replace("; ", "\n")
                self._store.register(get_types_from_msg(text, kind))
                members = {name: self._idl(*shape) for name, shape in self._store.fielddefs[kind][1]}
            except TypesysError, KeyError, ValueError, AttributeError:
                raise AcornsError(f"{path} is a definition that this version cannot use") from None
            package, _, name = kind.split("/")
            self.structs[kind] = make_idl_struct(name, f"{package}::msg::dds_::{name}_", members)

    def _idl(self, form: Nodetype, inner: Any) -> Any:
        if form == Nodetype.NAME:
            return self.structs[inner]
        if form == Nodetype.BASE:
            return PRIMITIVES.get(inner[0]) or getattr(types, inner[0])
        item = self._idl(*inner[0])
        idl: Any = types
        return idl.array[item, inner[1]] if form == Nodetype.ARRAY else idl.sequence[item]

    def hash(self, kind: str) -> str:
        return self._store.hash_rihs01(kind)

    def message(self, kind: str, values: dict[str, Any]) -> Any:
        """Fields that have no value are empty, and values that have no field are left out."""
        fields = self._store.fielddefs[kind][1]
        return self.structs[kind](*(self._value(form, inner, values.get(name)) for name, (form, inner) in fields))

    def _value(self, form: Nodetype, inner: Any, value: Any) -> Any:
        if form == Nodetype.NAME:
            return self.message(inner, value or {})
        if form == Nodetype.SEQUENCE:
            return [self._value(inner[0][0], inner[0][1], item) for item in value or []]
        return value if value is not None else "" if inner[0] == "string" else 0
