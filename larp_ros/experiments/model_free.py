"""Model-free baselines for viewpoint matching: stable-baselines3's PPO and DQN, with defaults."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3 import DQN, PPO

from larp_ros.data.preprocessing import Image, create_full_view, preprocess_image
from larp_ros.experiments.folds import NORB_ENV_ID
from larp_ros.experiments.matching import TRAINING_SEED_OFFSET, evaluate_successes
from larp_ros.tasks.factory import make_task

IMAGE_SIZE = 48
"""In pixels. The baselines' CNN then has about as many weights as the default method's."""
PIXEL_MEAN = 128
"""Mean of a standardized image, in uint8 levels."""
PIXEL_DEVIATION = 32
"""Standard deviation of a standardized image, in uint8 levels."""


def _standardize_image(image: Image) -> Image:
    """Resize `image` and normalize its exposure, as the default method's encoder does."""
    resized = preprocess_image(create_full_view(image, IMAGE_SIZE), image).astype(np.float32)
    scaled = PIXEL_DEVIATION * (resized - resized.mean()) / (resized.std() + 1)
    return np.clip(PIXEL_MEAN + scaled, 0, 255).astype(np.uint8)


class _GoalObservationWrapper(gymnasium.ObservationWrapper[Image, Any, Image]):
    """Stacks the current and the goal stereo pair along the channel axis."""

    def __init__(self, task_options: dict[str, Any]) -> None:
        super().__init__(make_task(NORB_ENV_ID, **task_options))
        self.observation_space = gymnasium.spaces.Box(0, 255, (IMAGE_SIZE, IMAGE_SIZE, 4), np.uint8)

    def reset(self, **kwargs: Any) -> tuple[Image, dict[str, Any]]:
        image, info = self.env.reset(**kwargs)
        self._goal_image = _standardize_image(info["goal"])
        return self.observation(image), info

    def observation(self, observation: Image) -> Image:
        return np.dstack([_standardize_image(observation), self._goal_image])


class _ModelFreePolicy:
    def __init__(self, learner: PPO | DQN) -> None:
        self._learner = learner

    def reset(self) -> None:
        """The policy has no episode state."""

    def set_goal(self, image: Image) -> None:
        self._goal_image = _standardize_image(image)

    def act(self, image: Image) -> int:
        observation = np.dstack([_standardize_image(image), self._goal_image])
        # Stochastic on purpose: PPO's sampling and DQN's final 5% exploration rate break cycles.
        return int(self._learner.predict(observation)[0])


def evaluate_model_free(
    _models_directory: Path,
    algorithm: str,
    task_options: dict[str, Any],
    seed: int,
    sample_counts: list[list[int]],
    seed_range: list[int],
) -> list[list[list[bool]]]:
    """Job: train "PPO" or "DQN" in two stages, without obstacles and then with them.

    Args:
        sample_counts: For each stage, the increasing sample counts at which to evaluate.

    Returns:
        Success flags, indexed by stage, evaluation point and episode.
    """
    env = _GoalObservationWrapper(task_options)
    training_seed = TRAINING_SEED_OFFSET + seed
    learner: PPO | DQN
    if algorithm == "PPO":
        learner = PPO("CnnPolicy", env, seed=training_seed, device="cpu")
    else:
        buffer_size = sum(counts[-1] for counts in sample_counts)
        learner = DQN("CnnPolicy", env, buffer_size=buffer_size, seed=training_seed, device="cpu")
    return [
        _train_stage(learner, task_options | {"obstacles": has_obstacles}, counts, seed_range)
        for has_obstacles, counts in zip((False, True), sample_counts, strict=True)
    ]


def _train_stage(
    learner: PPO | DQN,
    task_options: dict[str, Any],
    sample_counts: list[int],
    seed_range: list[int],
) -> list[list[bool]]:
    """Train for `sample_counts[-1]` samples, and evaluate at each of `sample_counts`."""
    evaluation_task = make_task(NORB_ENV_ID, **task_options)
    policy = _ModelFreePolicy(learner)
    seeds = range(*seed_range)
    pending_counts = sample_counts[:-1]
    successes = []

    def on_step(*_: object) -> bool:
        while pending_counts and learner.num_timesteps > pending_counts[0]:
            pending_counts.pop(0)
            successes.append(evaluate_successes(policy, evaluation_task, seeds))
        return True  # Continue training.

    learner.set_env(_GoalObservationWrapper(task_options))
    learner.learn(sample_counts[-1], on_step)
    successes.append(evaluate_successes(policy, evaluation_task, seeds))
    return successes
