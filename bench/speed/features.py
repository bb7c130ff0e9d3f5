"""Time and peak memory of the other features at two input sizes, each in a separate process."""

import multiprocessing
import os
import resource
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import StoragePlugin

from bench import mock_bags
from bench.harness import measure_command
from bench.mock_rig.appearance import HEIGHT, WIDTH
from bench.mock_rig.world import World
from bench.speed.decoding import ENCODER_IMAGE_SIZE
from larp_ros.agent import Agent
from larp_ros.config.rig import load_rig
from larp_ros.data.heap import retain_freed_memory
from larp_ros.data.preprocessing import create_full_view
from larp_ros.data.readers import open_recordings
from larp_ros.export.runtime import RuntimeModel
from larp_ros.tasks.factory import make_task

SCALES = (1, 10)
"""Multiples of the typical input size."""
RECORDING_MINUTES = 3
"""Duration of the recordings at scale 1, in minutes."""
RECORDING_START_TIME = 1.8e9
"""Unix time of the first message, in s."""
LSTM_TRAINING = (
    "training: {predictor: lstm, history: 3, "
    "joint_steps: 200, dynamics_steps: 200, value_steps: 200, picture_steps: 200}"
)

Workload = Callable[[], object]
"""The timed call. Each `prepare_*` function does the untimed setup for a scale, and returns one."""


def prepare_rendering(env_id: str, scale: int) -> Workload:
    task = make_task(env_id)
    task.reset(seed=0)

    def render_frames() -> None:
        for _ in range(200 * scale):
            task.step(task.action_space.sample())

    return render_frames


def prepare_estimation(scale: int) -> Workload:
    agent = Agent.load("pendulum")
    task = make_task("larp/Pendulum-v0", mass=0.5)
    images = [task.reset(seed=0)[0]]
    for _ in range(200 * scale):
        images.append(task.step(agent.act(images[-1]))[0])
    agent.reset()
    return lambda: [agent.act(image) for image in images]


def prepare_search(scale: int) -> Workload:
    agent = Agent.load("turntable", samples=30 * scale)
    image, info = make_task("larp/Turntable-v0").reset(seed=0)
    agent.set_goal(info["goal"])

    def run_searches() -> None:
        for _ in range(100):
            agent.reset()
            agent.act(image)

    return run_searches


def prepare_lstm_rollouts(directory: Path, scale: int) -> Workload:
    model = RuntimeModel(directory / "lstm")
    actions = np.zeros((14, 128 * scale, 1), np.float32)
    state = np.zeros(3 * model.metadata.latent_size + 1)
    context = np.ones(model.metadata.context_size)
    model.rollout(state, actions, context)

    def run_rollouts() -> None:
        for _ in range(20):
            model.rollout(state, actions, context)

    return run_rollouts


def prepare_bag_import(directory: Path, scale: int) -> Workload:
    recordings = open_recordings([directory / f"bags{scale}"], load_rig(directory / "rig.yaml"))
    view = create_full_view(np.zeros((HEIGHT, WIDTH, 3), np.uint8), ENCODER_IMAGE_SIZE)
    return partial(recordings.read_dataset, [view], lambda _: None)


def prepare_report(directory: Path, scale: int) -> Workload:
    # Imported here, so that matplotlib does not count toward the other workloads' memory.
    from larp_ros.experiments.report import (
        Section,
        create_panels,
        estimate_success_rate,
        write_report,
    )

    def generate_report() -> None:
        rows = [
            {"Row": index, "Success": estimate_success_rate([True, index % 2 == 0])}
            for index in range(20)
        ]
        sections = [
            Section(str(index), "", rows, [create_panels(1, 3)[0]]) for index in range(4 * scale)
        ]
        write_report(directory / f"report{scale}", "Report", {}, sections)

    return generate_report


def _measure_workload(prepare: Callable[[int], Workload], scale: int) -> dict[str, float]:
    retain_freed_memory()
    workload = prepare(scale)
    start_time = time.perf_counter()
    workload()
    return {
        "seconds": time.perf_counter() - start_time,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def _write_inputs(directory: Path) -> None:
    """Write a one-minute 640x480 YUYV bag, hard-linked copies of it, and a briefly trained LSTM."""
    world = World("pendulum", "dim", seed=11, delay=0.06, now=RECORDING_START_TIME)
    rig = load_rig(mock_bags.write_rig(world, directory))
    rows = mock_bags.generate_exploration_rows(
        world, rig, RECORDING_START_TIME, 60, mock_bags.create_yuyv_row
    )
    bag = mock_bags.write_bag(directory / "bag", rows, storage_plugin=StoragePlugin.MCAP)
    for scale in SCALES:
        for index in range(RECORDING_MINUTES * scale):
            shutil.copytree(bag, directory / f"bags{scale}" / str(index), copy_function=os.link)
    (directory / "lstm.yaml").write_text(world.create_rig_file() + LSTM_TRAINING)
    measure_command("train", directory / "lstm.yaml", "--data", bag, "--out", directory / "lstm")


def measure_scaling(directory: Path) -> dict[str, list[dict[str, float]]]:
    """Return each feature's metrics at each of `SCALES`. Writes 1.1 GB to the empty `directory`."""
    _write_inputs(directory)
    cases: dict[str, Callable[[int], Workload]] = {
        "Python: bag import, 3 minutes": partial(prepare_bag_import, directory),
        "Python: 200 periods on auto": prepare_estimation,
        "Python: 100 best-first searches of 30 nodes": prepare_search,
        "Python: 20 LSTM rollouts of 128 x 14": partial(prepare_lstm_rollouts, directory),
        "Python: a report of 4 sections": partial(prepare_report, directory),
    }
    for task in ("Pendulum", "Push", "Turntable"):
        cases[f"Python: 200 frames of {task}"] = partial(prepare_rendering, f"larp/{task}-v0")
    # Fork from a small server process, because a child's ru_maxrss starts at its parent's value.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1
    ) as pool:
        metrics = {
            name: list(pool.map(partial(_measure_workload, prepare), SCALES))
            for name, prepare in cases.items()
        }
    rig_path = directory / "rig.yaml"
    for scale in SCALES:
        bags = directory / f"bags{scale}"
        model = directory / f"model{scale}"
        inspection = directory / f"inspection{scale}"
        commands = {
            "larp inspect, 3 minutes of bags": ("inspect", bags),
            "larp train, 3 minutes of bags": ("train", rig_path, "--data", bags, "--out", model),
            "larp inspect, that model": ("inspect", model, "--out", inspection),
        }
        for name, arguments in commands.items():
            metrics.setdefault(name, []).append(measure_command(*arguments))
    return metrics | {"larp --help": [measure_command("--help")]}
