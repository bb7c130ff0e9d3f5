"""The jobs of the sim2real experiment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from larp_ros.agent import Agent
from larp_ros.config.domain_shift import DomainShiftConfig
from larp_ros.config.planning import COLLECTION_NOISE
from larp_ros.config.rig import Rig
from larp_ros.control.exploration import ContinuousExploration
from larp_ros.data.dataset import Dataset, Episode
from larp_ros.data.preprocessing import Image, preprocess_image
from larp_ros.experiments.classical import ClassicalController
from larp_ros.experiments.clips import encode_clip
from larp_ros.experiments.controllers import get_overrides
from larp_ros.experiments.episodes import run_plant_episodes
from larp_ros.experiments.models import RigConfig, parse_rig_config
from larp_ros.experiments.runner import JobResult, compute_cache_key
from larp_ros.export.storage import read_model
from larp_ros.tasks.factory import make_rig_task
from larp_ros.tasks.plant import Plant
from larp_ros.tasks.scoring import EpisodeScore
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.cropping import select_transfer_view
from larp_ros.training.pipeline import TrainingJob, train_model

RECORDING_SECONDS = 120
RECORDING_SEED = 1_000_000
"""Beyond the seeds of the evaluation's episodes."""
CHANGE_SECONDS = 2.0
"""From an episode's start to a property's change, and from there to the estimate's test."""
CHANGE_FRACTIONS = (0.25, 0.75)
"""Of the property's range: the least and the greatest change, which wraps around."""
EXCITATION_NOISE = 1.0
"""The planner's `noise`, which keeps the mechanism moving when it has reached the goal."""


@contextmanager
def _open_plant(rig: Rig, shifts: dict[str, Any], task_options: dict[str, Any]) -> Iterator[Plant]:
    assert rig.simulator
    properties = {key: value for key, value in task_options.items() if key in rig.properties}
    options = {key: value for key, value in task_options.items() if key not in rig.properties}
    simulator = rig.simulator.replace_fields(options=rig.simulator.options | options)
    with closing(make_rig_task(rig.replace_fields(simulator=simulator))) as task:
        task.set_properties(**properties)
        yield Plant(task, DomainShiftConfig(**shifts))


def _summarize_scores(scores: list[EpisodeScore]) -> JobResult:
    return {
        "returns": [score.episode_return for score in scores],
        "successes": [bool(score.success) for score in scores],
    }


def evaluate_case(
    models_directory: Path,
    model: str,
    model_hashes: object,
    config: RigConfig,
    shifts: dict[str, Any],
    task_options: dict[str, Any],
    is_delay_known: bool,
    controller: str,
    seeds: list[int],
) -> JobResult:
    """Job: run one learned controller in one `ShiftCase`.

    `model_hashes` is only part of the job's cache key, so that a replaced model is evaluated again.
    """
    rig = parse_rig_config(config)
    with _open_plant(rig, shifts, task_options) as plant:
        delay = plant.shift.delay * rig.period if is_delay_known else None
        agent = Agent.load(models_directory / model, delay=delay)
        metadata = agent.model.metadata
        for name, value in get_overrides(controller, metadata, plant.task.properties).items():
            agent.set_property(name, value)
        frames: list[Image] = []
        scores = run_plant_episodes(
            agent, plant, seeds[:1], on_step=lambda *_: frames.append(plant.image)
        )
        estimates = {name: value for name, (value, _) in agent.actuator_estimates.items()}
        scores += run_plant_episodes(agent, plant, seeds[1:])
    has_clip = controller == "auto" and len(shifts) > 1
    clip = encode_clip(frames, rig.period) if has_clip else ""
    return _summarize_scores(scores) | {"clip": clip, "estimates": estimates}


def evaluate_ceiling(
    models_directory: Path,
    config: RigConfig,
    shifts: dict[str, Any],
    task_options: dict[str, Any],
    seeds: list[int],
) -> JobResult:
    """Job: run the classical controller, which is given the true state."""
    with _open_plant(parse_rig_config(config), shifts, task_options) as plant:
        return _summarize_scores(run_plant_episodes(ClassicalController(plant), plant, seeds))


def measure_change(
    models_directory: Path,
    model: str,
    model_hashes: object,
    config: RigConfig,
    name: str,
    seed: int,
) -> float:
    """Job: the estimate's error after an unannounced change of the property `name`.

    It is relative to the true value, or to the range of a property that can be zero.
    """
    rig = parse_rig_config(config)
    agent = Agent.load(models_directory / model, noise=EXCITATION_NOISE, seed=seed)
    bounds = agent.model.metadata.properties[name]
    rng = np.random.default_rng(seed)
    fraction = rng.random()
    changed = bounds.denormalize((fraction + rng.uniform(*CHANGE_FRACTIONS)) % 1)
    change_step = round(CHANGE_SECONDS * rig.rate)

    def change_property(plant: Plant, score: EpisodeScore) -> None:
        if score.step_count == change_step:
            plant.task.set_properties(**{name: changed})

    with _open_plant(rig, {}, {name: bounds.denormalize(fraction)}) as plant:
        run_plant_episodes(agent, plant, [seed], 2 * change_step + 1, change_property)
    scale = changed if bounds.is_logarithmic else bounds.high - bounds.low
    return abs(agent.estimates[name][0] - changed) / scale


def fine_tune_on_plant(
    models_directory: Path,
    model: str,
    model_hashes: object,
    config: RigConfig,
    shifts: dict[str, Any],
    task_options: dict[str, Any],
) -> JobResult:
    """Job: record the plant as `larp record` would, and fine-tune `model` on that recording."""
    rig = parse_rig_config(config)
    real_rig = rig.replace_fields(simulator=None, properties={})
    key = compute_cache_key([model_hashes, config, shifts, task_options])
    directory = models_directory / f"fine-tuned-{key}"
    if not directory.exists():
        pretrained = models_directory / model
        with _open_plant(rig, shifts, task_options) as plant:
            goal_image = plant.render_goal()
            dataset = record_plant(plant, real_rig, pretrained)
        checkpoints = CheckpointManager(directory, key)
        train_model(
            TrainingJob(real_rig, directory, 0, checkpoints, goal_image, pretrained), dataset
        )
    metadata = read_model(directory)[0]
    assert metadata.fine_tuning
    return {"model": directory.name, "summary": metadata.fine_tuning.summarize()}


def record_plant(plant: Plant, rig: Rig, pretrained: Path) -> Dataset:
    """Two episodes with neither rewards nor labels: at random, and with the model plus noise."""
    exploration = ContinuousExploration(rig, seed=0)
    agent = Agent.load(pretrained, noise=COLLECTION_NOISE)
    step_count = round(RECORDING_SECONDS * rig.rate / 2)
    frames: list[Image] = []
    episodes: list[Episode] = []
    for select_command in (lambda _: np.array(exploration.sample_command()), agent.act):
        start = len(frames)
        steps, commands = [], []
        frame: Image | None = plant.reset(RECORDING_SEED + len(episodes))
        for step in range(step_count):
            if frame is not None:
                frames.append(frame)
                steps.append(step)
            commands.append(select_command(frame))
            frame = plant.step(commands[-1])[0]
        times = rig.period * np.arange(step_count)
        indices = range(start, len(frames))
        episodes.append(
            Episode(indices, times[steps], np.array(commands, float), times, np.zeros(0))
        )
    view = select_transfer_view(frames[::3], rig, agent.model)
    images = np.stack([preprocess_image(view, frame) for frame in frames])
    return Dataset([view], images, episodes, {}, ["exploration"], is_recorded=True)
