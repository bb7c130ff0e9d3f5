"""Node state that survives a restart of the node's process."""

import json
from pathlib import Path
from typing import Any

from larp_ros.data.files import replace_file


class PersistentState:
    def __init__(self, directory: Path | None, node_name: str) -> None:
        """`directory` exists for one run of the graph. If it is None, nothing is written."""
        self._path = directory / f"{node_name}.json" if directory else None
        self.values: dict[str, Any] = {}
        if self._path and self._path.exists():
            self.values = json.loads(self._path.read_bytes())

    def save(self, **values: object) -> None:
        self.values |= values
        if self._path:
            # A temporary-file cleaner may have removed the directory during a long run.
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            replace_file(self._path, json.dumps(self.values).encode())
