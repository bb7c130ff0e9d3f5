import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.config.base import LarpError
from larp_ros.config.properties import Property, parse_assignments, validate_property
from larp_ros.config.rig import load_rig

RIG = """\
rate: 20
camera: {topic: /camera/image_raw}
command:
  topic: /effort_controller/commands
  interface: effort
  low: [-2, -2]
  high: [2, 1e0]
"""
MASS = {"mass": Property(low=0.05, high=1.5, default=1, unit="kg")}


@pytest.fixture
def load_text(tmp_path):
    def load_content(content):
        path = tmp_path / "pendule à ressort.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_rig(path)

    return load_content


def test_integers_and_bare_exponents_are_floats(load_text):
    command = load_text(RIG).command
    assert [repr(x) for x in command.low + command.high] == ["-2.0", "-2.0", "2.0", "1.0"]
    assert command.safe_command == [0, 0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_encodings_give_the_same_rig(load_text, encoding):
    assert load_text(("# café\n" + RIG).replace("\n", "\r\n").encode(encoding)) == load_text(RIG)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate", "rat", "unknown key 'rat'; the keys are rate, camera"),
        ("20", "fast", "rate: .*number.*fast"),
        ("20", ".nan", "rate: .*finite"),
        ("20", "yes", "rate: .*not true or false"),
        ("20", "20\nrate: 30", "given twice"),
        ("effort\n", "torque\n", "'effort', 'velocity', 'position' or 'step'"),
        ("[-2, -2]\n  high: [2, 1e0]", "[0,0]\n  high: [0,5]", "low equals high .*with a point"),
        ("[2, 1e0]", "[2,5, 1,5]", "low has 2 and high has 4.*with a point"),
        ("20", "2,5", "with a point"),
        ("20", "20\nproperties: {m: {low: 0,1, high: 2, default: 1}}", "with a point"),
        ("20", "1:30", "rate: .*number"),
        ("20", "2026-13-45", r"(?s)month must be.*line 1"),
        ("20", "!!int twenty", r"(?s)'twenty'.*line 1"),
        ("20", "20\n[a]: 1", r"(?s)key must be a name.*line 2"),
        ("20", "[" * 5000, "nested too deeply"),
        ("20", f"20\nplanning: {{seed: {2**64 - 1}}}", "planning.seed"),
        ("effort\n", "position\n  joints: [a, a]\n", "twice"),
        ("effort\n", "velocity\n  safe: [1, 0]\n", "is zero"),
        ("[-2, -2]", "[-2]", "one entry for each motor"),
        ("[-2, -2]", "[-2, 3]", "low <= safe <= high"),
        ("effort\n", "effort\n  rate_limit: [1]\n", "rate_limit needs one entry"),
        ("effort\n", "effort\n  rate_limit: [1, 0]\n", "greater than 0"),
        ("rate: 20", "rate: 20\njoints: {limits: {a: [1, -1]}}", "limits of a"),
        ("image_raw", "image raw", "camera.topic"),
        (
            "20",
            "20\ntraining: {representation: x}",
            "valid names: default, parts, cnn, keypoints, shapes, pca, auto, vae",
        ),
        ("20", "20\ntraining: {representation: sphering}", "does not support continuous actions"),
        ("20", "20\ntraining: {cost: arrangement}", "needs predictor 'planar'"),
        ("20", "20\ntraining: {cost: actor_critic}", "and representation 'pca' need each other"),
        ("20", "20\ntraining: {predictor: planar}", "needs representation keypoints or shapes"),
        ("20", "20\ntraining: {representation: keypoints, latent_size: 3}", "even"),
        ("20", "20\ntraining: {cost: latent_distance}", "use goal or goal_metric or arrangement"),
        ("20", "20\ntraining: {betta: 2}", "unknown key 'betta'"),
        ("20", "20\nplanning: {planner: best_first}", "use mppi or residual or shooting"),
        ("effort\n", "effort\n  type: x\n", "valid names: float_array"),
        ("effort\n", "effort\n  settle: 1\n", "only valid when .* got 'effort'"),
        ("  topic", "\ttopic", "not valid YAML"),
        ("rate: 20", "#" * 70_000, "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_error_names_its_cause(load_text, old, new, message):
    with pytest.raises(LarpError, match=message):
        load_text(RIG.replace(old, new, 1))


@given(st.integers(1, 500), st.sampled_from(["{:04}", "+{}", "{}.", "{:e}", "0{}.0", "{}e0"]))
def test_each_number_notation_is_decimal(tmp_path_factory, rate, pattern):
    path = tmp_path_factory.getbasetemp() / "rate.yaml"
    path.write_text(RIG.replace("20", pattern.format(rate)))
    assert load_rig(path).rate == rate


def test_goal_path_is_relative_to_the_rig_file(load_text, tmp_path):
    assert load_text(RIG + "goal: {image: été/haut.png}").goal.image == tmp_path / "été/haut.png"


def test_unknown_task_lists_the_tasks():
    with pytest.raises(LarpError, match="pendulum"):
        load_rig("pendullum")


@given(st.floats(0.05, 1.5), st.sampled_from([float, str, "{:.17e}".format]))
def test_property_accepts_each_notation(mass, convert):
    assert validate_property(MASS, "mass", convert(mass)) == mass


@given(
    st.floats(max_value=0.0499)
    | st.floats(min_value=1.501)
    | st.sampled_from([math.nan, "heavy", "", True, [1.0]])
)
def test_invalid_property_value_is_refused_with_its_range(value):
    with pytest.raises(LarpError, match=r"0\.05 to 1\.5 kg"):
        validate_property(MASS, "mass", value)


def test_assignments_accept_both_operators():
    assert parse_assignments(["mass=0.8", "sim.seed:=3"]) == {"mass": "0.8", "sim.seed": "3"}
    with pytest.raises(LarpError, match="NAME=VALUE"):
        parse_assignments(["mass"])


CAMERAS = RIG.replace(
    "camera: {topic: /camera/image_raw}", "cameras: {a: {topic: a}, b: {topic: b}}"
)


@pytest.mark.parametrize("goal", ["{image: {b: 2.png, a: 1.png}}", "{a: 1.png, b: 2.png}"])
def test_goal_maps_each_camera_to_a_file(load_text, tmp_path, goal):
    paths = load_text(f"{CAMERAS}goal: {goal}").goal_paths
    assert paths == {"a": tmp_path / "1.png", "b": tmp_path / "2.png"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CAMERAS + "goal: {image: a.png}", "one image for each camera.*a: a.png, b: b.png"),
        (CAMERAS + "goal: {a: a.png, c: c.png}", "one image for each camera"),
        (CAMERAS + "camera: {topic: c}", "not both"),
        (CAMERAS.replace("cameras:", "#"), "either camera"),
        (CAMERAS.replace("topic: b", "topic: a"), "a topic twice"),
        (CAMERAS.replace("b: {", "b/c: {"), "cameras.b/c"),
        (CAMERAS + "training: {representation: cnn}", "the default training.representation"),
        (RIG + "joints: {observe: true}\ntraining: {representation: vae}", "joints.observe need"),
    ],
)
def test_invalid_sensors_are_rejected(load_text, text, message):
    with pytest.raises(LarpError, match=message):
        load_text(text)
