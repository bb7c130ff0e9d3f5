"""Variants and errors of users' Gymnasium environments and MJCF files."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from larp_ros.config.base import LarpError
from larp_ros.config.planning import PlannerSettings
from larp_ros.config.rig import load_rig
from larp_ros.data.state import Context
from larp_ros.planners import make_planner
from larp_ros.tasks.factory import load_goal_image, make_rig_task
from larp_ros.training.collection import collect_dataset
from larp_ros.training.trainer import ignore_progress

FRAME = np.arange(16 * 16 * 3).reshape(16, 16, 3).astype(np.uint8)


class ConfigurableEnv(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": None}
    observation_space = spaces.Discrete(1)
    action_space = spaces.Box(-1, 1)
    frame = FRAME
    reward = 0.0
    actions = []
    reset_info = {}

    def __init__(self, render_mode):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        return 0, self.reset_info

    def step(self, action):
        assert action in self.action_space
        self.actions.append(action)
        return 0, self.reward, False, False, {}

    def render(self):
        return self.frame


gymnasium.register("Configurable-v0", ConfigurableEnv)


@pytest.fixture
def open_env(tmp_path, monkeypatch):
    def open_with_attributes(**attributes):
        for name, value in ({"actions": []} | attributes).items():
            monkeypatch.setattr(ConfigurableEnv, name, value)
        (tmp_path / "task.yaml").write_text(
            "simulator: {env: Configurable-v0}\ntraining: {frames: 500, rounds: 1}"
        )
        return load_rig(tmp_path / "task.yaml")

    return open_with_attributes


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-2, 2, (1,), np.int64),
        spaces.Box(0, 3, (2, 1), np.uint8),
        spaces.MultiDiscrete([3, 2], start=[-1, 0]),
        spaces.MultiBinary(2),
    ],
    ids=str,
)
def test_integer_actions_are_recorded_as_applied(open_env, space):
    dataset = collect_dataset(open_env(action_space=space), 0, ignore_progress)
    commands = np.concatenate([episode.commands for episode in dataset.episodes])
    assert np.array_equal(commands, np.reshape(ConfigurableEnv.actions, commands.shape))
    assert np.ptp(commands, axis=0).all()


def test_integer_actions_are_rounded_by_the_task_and_the_planner(open_env, model):
    rig = open_env(action_space=spaces.Box(-2, 2, (1,), np.int64))
    task = make_rig_task(rig)
    task.reset()
    for value in (0.9, -1.6):
        task.step([value])
    assert np.ravel(ConfigurableEnv.actions).tolist() == [1, -2]
    planner = make_planner(model, PlannerSettings(), rig.command)
    state = planner.unpack_state(np.array([1.0, 0.5, 0, 0, 0]))
    plan = planner.plan(state, Context(np.array([0.3, 1, 0]), np.zeros(0)))
    assert np.array_equal(plan, plan.round())


@pytest.mark.parametrize(
    "frame", [FRAME / 255, FRAME.astype(int), np.dstack([FRAME, FRAME[..., 0]]), FRAME.tolist()]
)
def test_frame_formats_convert_to_the_same_image(open_env, frame):
    assert np.array_equal(make_rig_task(open_env(frame=frame)).reset()[0], FRAME)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"frame": None}, "render.. returned None"),
        ({"frame": FRAME.transpose(2, 0, 1)}, r"shape \(3, 16, 16\)"),
        ({"frame": -1.0 * FRAME}, "from 0 to 255"),
        ({"reward": float("nan")}, "the reward nan"),
        ({"reward": [1, 2]}, "step.* failed"),
        ({"step": lambda self, action: (0, 0.0, False, {})}, "terminated, truncated, info"),
        ({"reset": lambda self: 0}, "reset.* failed"),
        ({"action_space": spaces.Box(-np.inf, np.inf)}, "bounded Box"),
        ({"action_space": spaces.Dict(a=spaces.Discrete(2))}, "bounded Box"),
        ({"action_space": None}, "not a Space"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_environment_raises_an_error_with_the_cause(open_env, attributes, message):
    with pytest.raises(LarpError, match=message):
        collect_dataset(open_env(**attributes), 0, ignore_progress)


SCENE = """
<mujoco>
  <option gravity="0 0 0"/>
  <worldbody>
    <camera pos="0 0 2"/><site name="anchor" pos="-0.5 0.5 0"/>
    <body><joint name="x" type="slide" axis="1 0 0" range="-1 1"/><geom size=".05"/>
      <site name="hook"/></body>
    <body pos="0 -0.4 0"><freejoint/><geom {geom}/></body>
    <flexcomp name="cloth" type="grid" count="2 2 1" spacing=".2 .2 .2" pos=".5 .5 0" dim="2"
      rgba="0 1 0 1" rigid="true"/>
  </worldbody>
  <tendon><spatial width=".03" rgba="1 0 0 1"><site site="anchor"/><site site="hook"/></spatial>
  </tendon>
  <actuator><motor joint="x" ctrlrange="-1 1"/></actuator>
</mujoco>
"""


def open_scene(directory, geom='size=".05"'):
    (directory / "scene.xml").write_text(SCENE.format(geom=geom))
    (directory / "task.yaml").write_text("simulator: {mjcf: scene.xml}")
    return load_rig(directory / "task.yaml")


def test_every_frame_shows_tendons_and_flexes(tmp_path):
    rig = open_scene(tmp_path)
    task = make_rig_task(rig)
    first_frame = task.reset(seed=0)[0]
    assert np.array_equal(first_frame, task.step([0])[0])
    for image in (first_frame, load_goal_image(rig)):
        red, green, _ = image.astype(int).transpose(2, 0, 1)
        assert (red - green > 60).sum() > 10
        assert (green - red > 60).sum() > 10


@pytest.mark.parametrize(
    ("geom", "offset", "angle", "expected"),
    [
        ('size=".05"', 0.12, 0, False),
        ('size=".05"', 0.02, 1, True),
        ('type="cylinder" size=".05 .02"', 0, 1, True),
        ('type="box" size=".05 .02 .02"', 0, 1, False),
        ('type="box" size=".05 .02 .02"', 0, 0.1, True),
    ],
)
def test_success_depends_on_the_visible_pose_of_a_free_body(
    tmp_path, geom, offset, angle, expected
):
    task = make_rig_task(open_scene(tmp_path, geom))
    positions = [0, offset, -0.4, 0, np.cos(angle / 2), 0, 0, np.sin(angle / 2)]
    assert task.reset(options={"state": positions + [0] * 7})[1]["is_success"] == expected


@pytest.mark.parametrize(
    ("goal", "is_goal_image"), [(FRAME / 255, True), (np.zeros(3), False), ("left", False)]
)
def test_only_an_image_in_the_reset_info_is_a_goal(open_env, goal, is_goal_image):
    rig = open_env(reset_info={"goal": goal})
    _, info = make_rig_task(rig).reset()
    assert np.array_equal(info.get("goal"), FRAME) == is_goal_image
    episode = collect_dataset(rig, 0, ignore_progress).episodes[0]
    assert (episode.rewards is None) == is_goal_image
