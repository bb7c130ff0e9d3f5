"""GIF clips of episodes, for reports."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from larp_ros.agent import Agent
from larp_ros.data.images import write_gif
from larp_ros.data.preprocessing import Image
from larp_ros.experiments.episodes import run_episodes

MAX_CLIP_FRAME_COUNT = 125
"""Longer episodes are subsampled to at most this many frames."""


def encode_clip(frames: Sequence[Image], period: float) -> str:
    """Return a base64-encoded GIF that plays `frames`, `period` seconds apart, in real time."""
    stride = math.ceil(len(frames) / MAX_CLIP_FRAME_COUNT)
    buffer = io.BytesIO()
    write_gif(buffer, frames[::stride], stride * period)
    return base64.b64encode(buffer.getvalue()).decode()


def record_clip(
    models_directory: Path,
    model: str,
    env_id: str,
    task_options: Mapping[str, object],
    overrides: Mapping[str, float],
) -> str:
    """Job: run the episode of seed 0, and return it as a base64-encoded GIF."""
    agent = Agent.load(models_directory / model)
    for name, value in overrides.items():
        agent.set_property(name, value)
    frames: list[Image] = []
    run_episodes(
        agent, env_id, task_options, [0], on_step=lambda plant, _: frames.append(plant.image)
    )
    return encode_clip(frames, agent.model.metadata.period)
