import shutil
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sensor_msgs.msg import Image, JointState

from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.nodes.graph import describe_graph
from larp_ros.tasks.factory import load_goal_image, make_rig_task, make_task
from larp_ros.training.collection import collect_dataset
from larp_ros.training.trainer import ignore_progress

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "docs" / "example"


@pytest.fixture
def open_example(tmp_path):
    """A function that replaces `old` with `new` in a copy of the docs' example, and loads it."""
    directory = shutil.copytree(EXAMPLE_DIRECTORY, tmp_path / "mon bras à moi")

    def open_edited(old="", new=""):
        assert any(old in file.read_text() for file in directory.iterdir())
        for file in directory.iterdir():
            file.write_text(file.read_text().replace(old, new))
        return load_rig(directory / "arm.yaml")

    return open_edited


def load_rig_text(directory, text):
    (directory / "task.yaml").write_text(text)
    return load_rig(directory / "task.yaml")


def test_mjcf_rig_gets_implied_keys_and_a_goal_image(open_example):
    rig = open_example()
    assert (rig.rate, rig.command.interface) == (20, "effort")
    assert (rig.training.representation, rig.training.rounds) == ("parts", 1)
    assert rig.command.high == pytest.approx([2.5, 1.2])
    task = make_rig_task(rig)
    image, info = task.reset(options={"state": [1.2, 1.0, 0, 0]})
    assert info["is_success"]
    assert np.array_equal(image, load_goal_image(rig))
    assert not task.reset(options={"state": [0, 0, 0, 0]})[1]["is_success"]


def test_simulated_time_is_exact_when_the_period_is_no_multiple_of_the_timestep(open_example):
    task = make_rig_task(open_example("simulator:", "rate: 30\nsimulator:"))
    task.reset(seed=0)
    for _ in range(30):
        task.step([0, 0])
    assert task.data.time == pytest.approx(1)


def test_position_servos_get_a_rate_limit(open_example):
    assert open_example("<motor", '<position kp="3"').command.max_rates == pytest.approx([2.5, 1.2])


@pytest.fixture(scope="module")
def arm_task():
    return make_rig_task(load_rig(EXAMPLE_DIRECTORY / "arm.yaml"))


@pytest.fixture(scope="module")
def crane_task():
    return make_rig_task(load_rig("crane"))


@given(st.floats(0.02, 1))
def test_bound_mass_matches_the_same_mass_in_the_mjcf(arm_task, mass):
    text = (
        (EXAMPLE_DIRECTORY / "arm.xml").read_text().replace('"sphere"', f'"sphere" mass="{mass}"')
    )
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qpos = [1, 0.5]
    data.ctrl = [0.5, -0.25]
    mujoco.mj_step(model, data, 25)
    arm_task.set_properties(payload=mass)
    arm_task.reset(options={"state": [1, 0.5, 0, 0]})
    assert arm_task.step([0.5, -0.25])[4]["state"] == pytest.approx(np.r_[data.qpos, data.qvel])


@pytest.mark.parametrize(
    ("binding", "array", "index"),
    [
        ("joint: elbow", "dof_frictionloss", 1),
        ("joint: elbow, field: damping", "dof_damping", 1),
        ("joint: shoulder, field: stiffness", "jnt_stiffness", 0),
    ],
)
def test_joint_binding_sets_its_field(open_example, binding, array, index):
    task = make_rig_task(open_example("body: load", binding))
    task.set_properties(payload=0.25)
    assert getattr(task.model, array)[index] == 0.25


@given(st.floats(0.2, 0.9))
def test_bound_length_moves_like_the_same_length_in_the_mjcf(crane_task, length):
    text = load_rig("crane").simulator.mjcf.read_text().replace('0 0 -0.5"', f'0 0 {-length}"')
    model = mujoco.MjModel.from_xml_string(text.replace('"sphere"', '"sphere" mass="0.6"'))
    data = mujoco.MjData(model)
    data.qpos = [0.1, 0.5]
    data.ctrl = [2]
    mujoco.mj_step(model, data, 25)
    crane_task.set_properties(rope=length)
    crane_task.reset(options={"state": [0.1, 0.5, 0, 0]})
    assert crane_task.step([2])[4]["state"] == pytest.approx(np.r_[data.qpos, data.qvel], abs=1e-3)
    assert crane_task.model.geom_size == pytest.approx(model.geom_size)


@pytest.mark.parametrize(
    ("rope", "trolley_offset", "angle", "expected"),
    [
        (0.5, 0.04, 0, True),
        (0.5, 0.06, 0.12, False),  # The payload is at its goal, and the trolley is not.
        (0.35, 0, 0.12, True),
        (0.7, 0, 0.12, False),
    ],
)
def test_success_counts_each_named_body_in_meters(
    crane_task, rope, trolley_offset, angle, expected
):
    crane_task.set_properties(rope=rope)
    _, info = crane_task.reset(options={"state": [0.35 + trolley_offset, angle, 0, 0]})
    assert info["is_success"] == expected


def test_joint_tolerance_replaces_the_default(open_example):
    task = make_rig_task(
        open_example("goal: raised", "goal: raised\n  tolerance: {joints: {elbow: 0.5}}")
    )
    assert task.reset(options={"state": [-1, 1.4, 0, 0]})[1]["is_success"]
    assert not task.reset(options={"state": [1.2, 1.6, 0, 0]})[1]["is_success"]


def test_geom_binding_sets_only_sliding_friction(open_example):
    open_example('type="sphere"', 'name="ball" type="sphere"')
    task = make_rig_task(open_example("body: load", "geom: ball"))
    assert task.model.geom("ball").friction.tolist() == [0.1, 0.005, 0.0001]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mjcf: arm.xml", "mjcf: amr.xml", "its directory has arm.xml"),
        ("</worldbody>", "", "MuJoCo cannot load"),
        ("camera: side", "camera: top", "unknown camera 'top'; valid names: side"),
        ("goal: raised", "goal: up", "unknown keyframe 'up'; valid names: raised"),
        ("body: load", "body: lode", "valid names: world, upper, fore, load"),
        ("body: load", "joint: knee", "valid names: shoulder, elbow"),
        ("body: load", "joint: elbow, field: mass", "valid names: frictionloss, damping"),
        ("body: load", "body: load, joint: elbow", "exactly one of"),
        ("body: load", "body: load, field: length", "exactly one child"),
        ("goal: raised", "tolerance: {bodies: {hand: 0.1}}", "unknown body 'hand'"),
        ("goal: raised", "tolerance: {}", "needs bodies, sites or joints"),
        ("goal: raised", "randomization: {delay: [0.2, 0.1]}", "delay is .minimum, maximum"),
        ("goal: raised", "randomization: {motor_gain: [1.1, 2]}", "minimum <= 1 <= maximum"),
        ("body: load", "body: world", "has no mass"),
        ("    payload: {body", "    weight: {body", "valid names: payload"),
        ("    payload: {body: load}", "", "bind it under simulator.properties"),
        (' ctrlrange="-1.2 1.2"', "", "give a ctrlrange to the actuator.s. number 2"),
        ("mjcf: arm.xml", "mjcf: arm.xml\n  env: Pendulum-v1", "either env"),
    ],
)
def test_invalid_mjcf_rig_raises_an_error_with_the_valid_choices(open_example, old, new, message):
    with pytest.raises(LarpError, match=message):
        make_rig_task(open_example(old, new))


def test_gymnasium_rig_gets_implied_keys_and_matches_gymnasium_rewards(tmp_path):
    rig = load_rig_text(
        tmp_path,
        "simulator: {env: Pendulum-v1, properties: {mass: {attribute: m}}}\n"
        "properties: {mass: {low: 0.5, high: 2, default: 1.5}}",
    )
    assert (rig.rate, rig.command.low, rig.command.high) == (20, [-2], [2])
    task = make_rig_task(rig)
    reference = gymnasium.make("Pendulum-v1")
    reference.unwrapped.m = 1.5
    reference.reset(seed=4)
    assert task.reset(seed=4)[0].shape == (500, 500, 3)
    torques = np.linspace(-2, 2, 9, dtype=np.float32)[:, None]
    assert [task.step(torque)[1] for torque in torques] == [
        reference.step(torque)[1] for torque in torques
    ]


def test_collection_handles_discrete_actions_and_early_termination(tmp_path):
    rig = load_rig_text(
        tmp_path, "simulator: {env: CartPole-v1}\ntraining: {frames: 1000, episode: 100}"
    )
    dataset = collect_dataset(rig, 0, ignore_progress)
    terminated_episodes = [
        episode for episode in dataset.episodes if len(episode.frame_indices) < 100
    ]
    assert len(terminated_episodes) > 5
    for episode in terminated_episodes:
        assert episode.rewards.tolist() == [1] * (len(episode.frame_indices) - 5) + [0] * 5
    assert 900 < len(dataset.frames) <= 1000


@pytest.mark.parametrize(
    ("simulator", "message"),
    [
        ("{env: Pendulum-v}", "Pendulum-v1"),
        ("{env: Pendlum-v1}", "valid ids: Pendulum-v1"),
        ("{env: Pendulum-v1, options: {gravity: 3}}", "gravity"),
        ("{env: Pendulum-v1, camera: side}", "not a MuJoCo environment"),
        ("{env: larp/Suite-v0, options: {task: cartpole}}", "cartpole-swingup"),
    ],
)
def test_invalid_simulator_raises_an_error_with_the_cause(tmp_path, simulator, message):
    with pytest.raises(LarpError, match=message):
        load_rig_text(tmp_path, f"simulator: {simulator}")


def test_suite_reward_is_the_sum_of_four_dm_control_rewards():
    from dm_control import suite

    task = make_task("larp/Suite-v0")
    reference = suite.load("cartpole", "swingup")
    assert task.reset(seed=0)[0].shape == (64, 64, 3)
    reference.reset()
    with reference.physics.reset_context():
        reference.physics.set_state(np.r_[task.data.qpos, task.data.qvel])
    for force in np.sin(np.arange(30) / 3):
        assert task.step([force])[1] == pytest.approx(
            sum(reference.step([force]).reward for _ in range(4))
        )
    assert task.episode_length == 250


def test_sim_node_publishes_a_custom_mjcf(harness):
    images = harness.subscribe(Image, "camera/image_raw")
    joints = harness.subscribe(JointState, "joint_states")
    harness.start_node("sim", "--rig", EXAMPLE_DIRECTORY / "arm.yaml")
    harness.wait_until(lambda: images and joints)
    assert (images[-1].width, joints[-1].name) == (64, ["shoulder", "elbow"])
    assert harness.get_parameter("/sim", "payload") == 0.1


def test_gate_node_does_not_load_mujoco(harness):
    graph = describe_graph(
        str(EXAMPLE_DIRECTORY.parents[1] / "config/pendulum.yaml"), "pendulum", {}
    )
    (implied,) = (
        argument for argument in graph.processes[-1].arguments if argument.startswith("--implied")
    )
    gate = harness.start_node("gate", "--rig", EXAMPLE_DIRECTORY / "arm.yaml", "--model=", implied)
    harness.wait_until(lambda: harness.node.count_publishers("/command"))
    assert "mujoco" not in Path(f"/proc/{gate.pid}/maps").read_text()


@pytest.mark.parametrize(("repeat", "expected_count"), [(4, 250), (300, 4)])
def test_suite_truncates_after_1000_dm_control_steps(repeat, expected_count):
    task = make_task("larp/Suite-v0", repeat=repeat)
    task.reset(seed=0)
    flags = [task.step(np.zeros(1))[2:4] for _ in range(expected_count)]
    assert flags == [(False, False)] * (expected_count - 1) + [(False, True)]
    assert task.episode_length == expected_count
    assert task.data.time == pytest.approx(10)
    task.reset(seed=0)
    assert task.step(np.zeros(1))[2:4] == (False, False)
