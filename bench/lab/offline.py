"""Records each lab rig with distractors, trains on the bag, and scores the model without ROS.

A bag is DIRECTORY/arm0/bag for look seed 0, and a model is DIRECTORY/arm0/seed1/model for training
seed 1. Existing ones are reused. DIRECTORY/arm0/seed1 is a valid directory for bench.lab.graph.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

import numpy as np

from bench.harness import OUTPUT_TAIL_LENGTH, measure_command
from bench.lab.episodes import EPISODE_COUNT
from bench.lab.external import RIG_NAMES, LabRig, create_rig, find_scorer, import_scorer
from bench.results import save_results
from larp_ros.config.base import LarpError
from larp_ros.data.signals import Floats
from larp_ros.export.storage import read_model

LAMP_OFFSET = 0.3
"""The largest change of each coordinate for a relit goal, in m. It moves the shadows."""
LAMP_GAINS = (0.6, 1.3)
LAMP_TINTS = (0.9, 1.1)
"""The range of each channel's own gain."""


def record_bag(rig_name: str, look_seed: int, directory: Path) -> None:
    # The metadata is written last, so an interrupted recording is not reused.
    if not (directory / "bag" / "metadata.yaml").exists():
        options = [f"--look-seed={look_seed}", "--distractors"]
        subprocess.run(
            [sys.executable, find_scorer(), "record", rig_name, directory, *options], check=True
        )


@contextlib.contextmanager
def redirect_child_stderr(path: Path) -> Iterator[None]:
    """Redirect file descriptor 2, which child processes inherit, to `path`."""
    original_descriptor = os.dup(2)
    try:
        with path.open("w") as file:
            os.dup2(file.fileno(), 2)
        yield
    finally:
        os.dup2(original_descriptor, 2)
        os.close(original_descriptor)


def train_model(directory: Path, seed: int) -> dict[str, object]:
    """Train `directory`/model on the parent directory's bag. Return the cost, or an `error`."""
    metrics_path, log_path = directory / "training.json", directory / "training.log"
    directory.mkdir(exist_ok=True)
    for name in ("rig.yaml", "goal.png"):
        if not (directory / name).exists():
            (directory / name).symlink_to(Path("..", name))
    if not (directory / "model").exists():
        options = [f"--data={directory.parent / 'bag'}", f"--out={directory / 'model'}"]
        try:
            with redirect_child_stderr(log_path):
                metrics = measure_command("train", directory / "rig.yaml", *options, "--seed", seed)
        except subprocess.CalledProcessError as error:
            message = log_path.read_text()[-OUTPUT_TAIL_LENGTH:].strip()
            return {"error": f"exit status {error.returncode}: {message}"}
        metrics_path.write_text(json.dumps({key: round(value) for key, value in metrics.items()}))
    return {"training": json.loads(metrics_path.read_text()) if metrics_path.exists() else None}


def relight_goals(rig: LabRig) -> None:
    """Render each goal image of `rig` with its lamp moved, dimmed or brightened, and tinted."""
    sample_goal = rig.sample_goal
    model = rig.model
    lamp = (model.light_pos, model.light_dir, model.light_diffuse)
    position, _, color = original = np.array(lamp)

    def set_lamp(values: Iterable[Floats]) -> None:
        for field, value in zip(lamp, values, strict=True):
            field[:] = value

    def sample_relit_goal(seed: int) -> object:
        rng = np.random.default_rng(seed)
        moved = position + rng.uniform(-LAMP_OFFSET, LAMP_OFFSET, 3)
        gains = rng.uniform(*LAMP_GAINS) * rng.uniform(*LAMP_TINTS, 3)
        set_lamp([moved, -moved / np.linalg.norm(moved), color * gains])
        goal = sample_goal(seed)
        set_lamp(original)
        return goal

    rig.sample_goal = sample_relit_goal


def score_model(
    rig_name: str, look_seed: int, directory: Path, episode_count: int, is_relit: bool
) -> dict[str, object]:
    rig = create_rig(rig_name, look_seed, has_distractors=True)
    if is_relit:
        relight_goals(rig)
    try:
        validation_failure = read_model(directory / "model")[0].validation_failure
        scores = import_scorer().evaluate_model(rig, directory, episode_count)
    except LarpError as error:
        return {"error": str(error)}
    finally:
        if rig.renderer:
            rig.renderer.close()
    return {"validation_failure": validation_failure, "episodes": episode_count} | scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rigs", nargs="+", choices=RIG_NAMES, default=RIG_NAMES)
    parser.add_argument("--look-seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--training-seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--episodes", type=int, default=EPISODE_COUNT)
    parser.add_argument("--relit", action="store_true", help="take goals under another light")
    arguments = parser.parse_args()
    output_directory = arguments.directory.absolute()
    cells = product(arguments.rigs, arguments.look_seeds, arguments.training_seeds)
    for rig_name, look_seed, training_seed in cells:
        name = f"{rig_name}{look_seed}/seed{training_seed}"
        directory = output_directory / name
        record_bag(rig_name, look_seed, directory.parent)
        row = train_model(directory, training_seed)
        if "error" not in row:
            row |= score_model(rig_name, look_seed, directory, arguments.episodes, arguments.relit)
        if "error" in row:
            row["error"] = str(row["error"]).replace(str(output_directory), "DIRECTORY")
        row["command"] = (
            f"python -m bench.lab.offline DIRECTORY --rigs {rig_name} --look-seeds {look_seed} "
            f"--training-seeds {training_seed} --episodes {arguments.episodes}"
        ) + " --relit" * arguments.relit
        name += "-relit" * arguments.relit
        print(name, row, flush=True)
        save_results("lab_offline", {name: row}, merge=True)


if __name__ == "__main__":
    main()
