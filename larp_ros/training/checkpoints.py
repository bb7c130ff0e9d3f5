"""The checkpoints of an unfinished training, kept beside its output directory."""

import hashlib
import io
import shutil
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from larp_ros.data.files import replace_file

SAVE_SECONDS = 5.0

type Stateful = nn.Module | torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler


class CheckpointManager:
    def __init__(self, output_directory: Path, identity: str) -> None:
        """Only a run with the same `identity` (settings, data and seed) resumes from them."""
        path = output_directory.resolve()
        self._root = path.with_name(f".{path.name}.training")
        self._directory = self._root / hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._save_time = time.monotonic()
        self.is_resumed = any(self._directory.rglob("*.pt"))

    @property
    def is_save_due(self) -> bool:
        return time.monotonic() - self._save_time > SAVE_SECONDS

    def get_path(self, name: str) -> Path:
        """For an intermediate model."""
        return self._directory / name

    def save(self, name: str, parts: Sequence[Stateful], step: int) -> None:
        content = io.BytesIO()
        torch.save((step, torch.get_rng_state(), [each.state_dict() for each in parts]), content)
        self._directory.mkdir(parents=True, exist_ok=True)
        replace_file(self.get_path(f"{name}.pt"), content.getvalue())
        self._save_time = time.monotonic()

    def restore(self, name: str, parts: Sequence[Stateful]) -> int:
        """Load the checkpoint `name`. Returns its number of updates, or 0 if there is none."""
        path = self.get_path(f"{name}.pt")
        if not zipfile.is_zipfile(path):  # It is absent, or a power cut truncated it.
            return 0
        step, rng_state, states = torch.load(path, "cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        torch.set_rng_state(rng_state)
        return int(step)

    def discard(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
