"""Who holds the ears shut, kept beside the bus's sockets so that it outlasts any restart."""

import json
from contextlib import suppress

from acorns.protocols.address import Address, private_folder


class Holds:
    def __init__(self, address: Address) -> None:
        self._path = private_folder(address.folder) / "muted.json"

    def load(self) -> dict[str, list[float]]:
        with suppress(OSError, ValueError):
            return dict(json.loads(self._path.read_bytes()))
        return {}

    def save(self, shut: dict[str, list[float]]) -> None:
        with suppress(OSError):  # on a full disk the ears must still shut
            (draft := self._path.with_suffix(".new")).write_text(json.dumps(shut))
            draft.replace(self._path)
