"""Installation of a built wheel in a new venv outside the checkout, with PyPI's default torch."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from larp_ros.config.rig import resolve_rig_path

ROOT = Path(__file__).parents[1]
LOCK_FILE = ROOT / "requirements/lock.txt"
SHORT_TRAINING = (
    "training: {frames: 2000, image_size: 16, width: 48, joint_steps: 200, dynamics_steps: 500, "
    "reward_steps: 100, value_steps: 100, picture_steps: 200}"
)
# The paths of the venv that runs the tests must not leak into the new venv.
EXCLUDED_VARIABLES = ("PYTHONPATH", "LD_LIBRARY_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")


def run_command(directory, *command):
    environment = {key: value for key, value in os.environ.items() if key not in EXCLUDED_VARIABLES}
    # These tests run concurrently with the ROS graph tests, so they need a separate domain.
    environment["ROS_DOMAIN_ID"] = str(int(environment["ROS_DOMAIN_ID"]) + 1)
    result = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, so that a file missing from MANIFEST.in fails the tests."""
    directory = tmp_path_factory.mktemp("dist")
    options = ["--python", sys.executable, "--build-constraints", LOCK_FILE, "--out-dir", directory]
    run_command(directory, find_uv_bin(), "build", *options, ROOT)
    (path,) = directory.glob("*.whl")
    return path


def install_wheel(wheel, directory, *options):
    """Install `wheel` in a new venv in `directory`, and return the venv's prefix."""
    prefix = directory / "venv"
    run_command(directory, find_uv_bin(), "venv", "--python", sys.executable, prefix)
    arguments = ["--python", prefix, "--constraints", LOCK_FILE, *options, f"{wheel}[ros]"]
    run_command(directory, find_uv_bin(), "pip", "install", *arguments)
    os.sync()  # Writing gigabytes back to the disk would stall the real-time graph that follows.
    return prefix


def test_installed_package_trains_a_mujoco_task_and_runs_it_in_the_graph(wheel, tmp_path):
    prefix = install_wheel(wheel, tmp_path)
    assert (prefix / "share/larp_ros/launch/pendulum_mpc.launch.py").is_file()
    assert (prefix / "lib/larp_ros/gate").read_text().startswith("#!/usr/bin/env python3\n")
    assert list(prefix.glob("lib/*/site-packages/triton"))
    shipped_text = resolve_rig_path("pendulum").read_text()
    rig_text = re.sub("(?ms)^training:.*", SHORT_TRAINING, shipped_text)
    assert SHORT_TRAINING in rig_text
    (tmp_path / "rig.yaml").write_text(rig_text)
    run_command(tmp_path, prefix / "bin/larp", "train", "rig.yaml", "--out=model")
    output = run_command(
        tmp_path, prefix / "bin/larp", "run", "rig.yaml", "--model=model", "--seconds=2"
    )
    assert "Image to command" in output


def test_demo_runs_without_the_training_libraries(wheel, tmp_path):
    prefix = install_wheel(wheel, tmp_path, "--excludes", ROOT / "requirements/training.txt")
    assert not list(prefix.glob("lib/*/site-packages/torch"))
    arguments = ["run", "pendulum", "--seconds=2", "--gif=demo.gif"]
    assert "Image to command" in run_command(tmp_path, prefix / "bin/larp", *arguments)
