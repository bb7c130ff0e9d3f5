"""Records the mock rig, and trains a model on the recording."""

import signal
import subprocess
from typing import NamedTuple

import cv2

from bench.harness import LARP_COMMAND, run_larp
from bench.mock_bags import (
    CAMERA_TOPIC,
    create_jpeg_image,
    generate_exploration_rows,
    write_bag,
    write_rig,
)
from bench.mock_rig.world import World
from larp_ros.config.rig import load_rig, resolve_rig_path


class MockRigSpec(NamedTuple):
    """The leading arguments of `World`."""

    mechanism: str
    style: str
    seed: int
    delay: float


PENDULUM = MockRigSpec("pendulum", "workshop", seed=7, delay=0.08)
SHORT_TRAINING = (
    "training: {image_size: 32, joint_steps: 450, dynamics_steps: 450, value_steps: 700, "
    "picture_steps: 700}"
)
START_TIME = 1.8e9


def create_small_jpeg(now, yuyv):
    """A bag row with a 320x240 JPEG frame, from a camera whose clock is one hour behind."""
    bgr = cv2.cvtColor(yuyv, cv2.COLOR_YUV2BGR_YUY2)
    resized = cv2.resize(bgr, (320, 240), interpolation=cv2.INTER_AREA)
    return now, f"{CAMERA_TOPIC}/compressed", create_jpeg_image(now - 3600, resized)


def record_and_train(directory):
    """Record 200 s and train on it. The first training is killed, and the second resumes it."""
    world = World(*PENDULUM, START_TIME)
    rig = write_rig(world, directory, SHORT_TRAINING)
    rows = generate_exploration_rows(world, load_rig(rig), START_TIME, 200, create_small_jpeg)
    write_bag(directory / "bag", rows)
    arguments = ["train", rig, "--data", directory / "bag", "--out", directory / "model"]
    with subprocess.Popen([*LARP_COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as killed:
        assert any(line.startswith("dynamics") for line in killed.stdout)
        killed.send_signal(signal.SIGKILL)
    assert not (directory / "model").exists()
    resumed = run_larp(*arguments)
    assert resumed.returncode == 0, resumed.stderr
    (directory / "training.log").write_text(resumed.stdout)
    return directory


def load_task_rig(name, **training):
    """A shipped task's rig, with other `training` settings."""
    rig = load_rig(name)
    return rig.replace_fields(training=rig.training.replace_fields(**training))


def write_task_file(directory, name, training):
    """Copy a shipped task's file with the YAML mapping `training`, and return its path."""
    path = directory / f"{name}.yaml"
    text = resolve_rig_path(name).read_text().partition("training:")[0]
    path.write_text(f"{text}training: {{{training}}}")
    return path
