"""Scores a model of the Kinova footage on its held-out episodes.

Train it with `larp train DATA/kinova/rig.yaml --data DATA/kinova/train --out MODEL`. The rig's
command is the measured joint positions, so they also serve as the probe's ground truth.
"""

import argparse
from pathlib import Path

import numpy as np

from bench.results import report_results
from larp_ros.config.rig import Rig, load_rig
from larp_ros.data.dataset import align_transitions
from larp_ros.data.readers import open_recordings
from larp_ros.data.signals import Floats
from larp_ros.export.runtime import RuntimeModel
from larp_ros.training.trainer import ignore_progress

JOINT_COUNT = 7
BATCH_SIZE = 256
HORIZON_SECONDS = 1.0


def encode_split(
    model: RuntimeModel, rig: Rig, path: Path
) -> tuple[Floats, Floats, Floats, Floats]:
    """Latents and joints per frame, then sequences of latents and of commands."""
    dataset = open_recordings([path], rig).read_dataset(model.metadata.views, ignore_progress)
    batches = np.array_split(dataset.frames, len(dataset.frames) // BATCH_SIZE)
    latents = np.concatenate([model.encode_frames(batch) for batch in batches])
    joints = np.concatenate([episode.commands for episode in dataset.episodes])[:, :JOINT_COUNT]
    transitions = align_transitions(dataset.episodes, rig, model.metadata.delay)
    indices = transitions.find_sequences(2 + round(HORIZON_SECONDS * rig.rate))
    return latents, joints, transitions.resample(latents)[indices], transitions.actions[indices]


def measure_predictions(model: RuntimeModel, latents: Floats, actions: Floats) -> dict[str, float]:
    """The mean latent error at the end of each sequence, from its first two steps."""
    current = latents[:, 1]
    delta = current - latents[:, 0]
    commands = actions[:, 1:-1].swapaxes(0, 1)
    states = model.predict_states(np.hstack([current, delta, actions[:, 0]]), commands, current)
    predictions = {
        "model": states[-1, :, : current.shape[1]],
        "holding still": current,
        "constant velocity": current + len(commands) * delta,
    }
    return {
        name: round(float(np.linalg.norm(values - latents[:, -1], axis=1).mean()), 3)
        for name, values in predictions.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path, help="DATA/kinova")
    arguments = parser.parse_args()
    model = RuntimeModel(arguments.model)
    rig = load_rig(arguments.data / "rig.yaml")
    train_latents, train_joints, *_ = encode_split(model, rig, arguments.data / "train")
    latents, joints, *sequences = encode_split(model, rig, arguments.data / "test")
    train_inputs, inputs = (
        np.c_[each, np.ones(len(each))].astype(float) for each in (train_latents, latents)
    )
    errors = inputs @ np.linalg.lstsq(train_inputs, train_joints)[0] - joints
    scores = 1 - np.square(errors).mean(axis=0) / joints.var(axis=0)
    results = {
        "latent_size": model.metadata.latent_size,
        "linear_probe_r2": scores.round(3).tolist(),
        "mean_r2": round(float(scores.mean()), 3),
        "prediction_error": measure_predictions(model, *sequences),
    }
    report_results("kinova", results)


if __name__ == "__main__":
    main()
