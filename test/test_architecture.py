"""The claims of docs/architecture.md."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import larp_ros
from larp_ros.config.components import COMMANDS, COSTS, DYNAMICS, ENCODERS, PLANNERS

ROOT = Path(__file__).parents[1]
PACKAGE = Path(larp_ros.__file__).parent

ENCODER = """
from torch import nn
from larp_ros.encoders.base import Encoder

class LinearEncoder(Encoder):
    def __init__(self, view, latent_size, settings):
        super().__init__(view, latent_size, settings)
        self.layer = nn.Linear(view.size**2 * view.channels, latent_size)

    def forward(self, images):
        pixels = images.flatten(1) / 255
        return self.layer(pixels - pixels.mean(dim=1, keepdim=True))
"""
PLANNER = """
from larp_ros.planners.base import ContinuousPlanner

class ConstantPlanner(ContinuousPlanner):
    def plan(self, state, context):
        return self.high[None] / 4
"""
ADAPTER = """
from larp_ros.commands.base import CommandAdapter

class ScalarAdapter(CommandAdapter):
    message_type = "std_msgs/msg/Float64"

    def write_message(self, message, command, time):
        (message.data,) = command

    def read_message(self, message):
        return [message.data]
"""
RIG = """
rate: 20
camera: {topic: camera/image_raw}
command: {topic: command, type: scalar, interface: effort, low: [-2], high: [2]}
simulator: {env: larp/Pendulum-v0}
planning: {planner: constant}
training: {representation: linear, cost: manhattan, frames: 600, image_size: 16, width: 16,
           joint_steps: 300, dynamics_steps: 20, value_steps: 20, picture_steps: 200}
"""
SCRIPT = """
import gymnasium
import numpy as np
from larp_ros.agent import Agent
from larp_ros.cli import app

app(["train", "rig.yaml", "--out", "model"], standalone_mode=False)
agent = Agent.load("model")
image, _ = gymnasium.make("larp_ros.tasks:larp/Pendulum-v0").reset(seed=0)
agent.set_goal(image)
assert agent.act(image).tolist() == [0.5]
rollout = agent.model.rollout(np.array([1, -2, 0, 0, 0]), np.zeros((1, 1, 1)), np.array([0, 1]))
assert rollout.costs.item() == 2
assert b"encoder.layer.weight" in agent.model.files["weights.safetensors"]

app(["record", "rig.yaml", "--out", "bag", "--seconds", "1"], standalone_mode=False)
"""


def add_component(package, registry, line, source):
    module = re.search(r"larp_ros\.([\w.]+):", line)[1]
    (package / f"{module.replace('.', '/')}.py").write_text(source)
    path = package / "config" / "components.py"
    pattern = rf"({registry} = Registry\(.*?\n)(\)\n)"
    text, count = re.subn(pattern, rf"\1{line}\n\2", path.read_text(), count=1, flags=re.DOTALL)
    assert count == 1
    path.write_text(text)


@pytest.mark.usefixtures("harness")
def test_each_component_is_one_file_and_one_registry_line(tmp_path):
    """The cost is the documented example. All four are used in one training and one recording."""
    from larp_ros.data.bags import Bag

    package = shutil.copytree(PACKAGE, tmp_path / "larp_ros")
    section = (ROOT / "docs/architecture.md").read_text().partition("## Adding a component")[2]
    cost, cost_line = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    add_component(package, "COSTS", cost_line, cost)
    for registry, line, source in [
        ("ENCODERS", 'EncoderComponent("linear", "larp_ros.encoders.x:LinearEncoder"),', ENCODER),
        ("PLANNERS", 'Component("constant", "larp_ros.planners.x:ConstantPlanner"),', PLANNER),
        ("COMMANDS", 'Component("scalar", "larp_ros.commands.x:ScalarAdapter"),', ADAPTER),
    ]:
        add_component(package, registry, line, source)
    (tmp_path / "rig.yaml").write_text(RIG)

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)

    commands = Bag(tmp_path / "bag").topics["/command"]
    assert commands.message_type == "std_msgs/msg/Float64"
    assert commands.message_count > 5


@pytest.mark.parametrize("registry", [COMMANDS, ENCODERS, DYNAMICS, COSTS, PLANNERS])
def test_each_registry_line_names_a_concrete_class(registry):
    for entry in registry.entries:
        assert not entry.load_class().__abstractmethods__, entry


def test_only_tasks_and_experiments_name_a_task():
    """data/norb.py is the reader of that dataset's file format."""
    pattern = re.compile(r"(?i:pendulum|turntable|norb|cartpole)|\bPush\b|[\"'/]push\b")
    paths = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")]
    offenders = {
        str(path)
        for path in paths
        if path.parts[0] not in ("tasks", "experiments")
        and pattern.search((PACKAGE / path).read_text())
    }
    assert offenders == {"data/norb.py"}
