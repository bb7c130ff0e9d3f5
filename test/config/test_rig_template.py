"""The rig files that `larp init` writes."""

import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.rig_template import CommandSurvey, RigSurvey, RigTemplate
from larp_ros.config.urdf import parse_joint_limits
from larp_ros.data.survey import survey_recording

URDF = """<?xml version="1.0"?><robot name="arm">
  <joint name="pan" type="revolute"><limit lower="-1" upper="2" effort="3" velocity="0.5"/></joint>
  <joint name="lift" type="revolute"><limit lower="0" upper="1" effort="0" velocity="4"/></joint>
  <joint name="wheel" type="continuous"><limit lower="-1" upper="1" effort="5"/></joint>
  <ros2_control><joint name="pan"/></ros2_control>
</robot>"""


def create_template(command):
    rates = {"/image": 29.9, "/image/compressed": 14.9}
    survey = RigSurvey("a test", rates, {"/arm/commands": command}, [], parse_joint_limits(URDF))
    return RigTemplate(survey)


def parse_template(template):
    return Rig.parse(yaml.safe_load(template.text), "test")


def test_trajectory_controller_takes_its_limits_from_the_description():
    rig = parse_template(
        create_template(CommandSurvey("joint_trajectory", "position", joints=["lift", "pan"]))
    )
    assert (rig.rate, rig.camera.topic) == (15, "/image/compressed")
    assert (rig.command.low, rig.command.high) == ([0, -1], [1, 2])
    assert rig.command.rate_limit == [0.5, 0.5]


def test_effort_controller_gets_travel_limits_except_for_a_continuous_joint():
    rig = parse_template(create_template(CommandSurvey("float_array", "effort", ["pan", "wheel"])))
    assert rig.command.high == [3, 5]
    assert rig.joints.limits == {"pan": (-1, 2)}


@pytest.mark.parametrize(
    "command",
    [
        CommandSurvey("float_array", "effort", ["pan", "lift"]),
        CommandSurvey("joint_trajectory", "position", joints=["pan", "wheel"]),
        CommandSurvey("twist", "velocity", recorded_ranges=[(-0.2, 0.2), (-1, 1)]),
    ],
)
def test_undeclared_limit_is_left_empty_and_the_file_does_not_load(command):
    template = create_template(command)
    assert template.missing_keys == ["command.low", "command.high"]
    with pytest.raises(LarpError, match=r"command\.low: Field required"):
        parse_template(template)


@given(name=st.text(st.characters(max_codepoint=0x3000), min_size=1))
def test_names_stay_text(name):
    survey = RigSurvey(
        name, {name: 30}, {name: CommandSurvey("joint_trajectory", "position", joints=[name])}
    )
    content = yaml.safe_load(RigTemplate(survey).text)
    assert content["camera"]["topic"] == content["command"]["topic"] == name
    assert content["command"]["joints"] == [name]


def test_released_bag_gives_its_own_rig_file_except_what_it_does_not_hold():
    directory = Path(__file__).parents[1] / "released/format4"
    expected = yaml.safe_load((directory / "rig.yaml").read_text())
    template = RigTemplate(survey_recording(directory / "bag"))
    content = yaml.safe_load(template.text)
    assert content["camera"]["topic"] == "/" + expected["camera"]["topic"]
    assert content["command"]["topic"] == "/" + expected["command"]["topic"]
    assert template.missing_keys == ["command.interface", "command.low", "command.high"]


@pytest.mark.skipif("LARP_TEST_DATA" not in os.environ, reason="LARP_TEST_DATA is not set")
def test_dataset_with_two_cameras_lists_both():
    template = RigTemplate(survey_recording(Path(os.environ["LARP_TEST_DATA"]) / "kinova/test"))
    assert yaml.safe_load(template.text)["rate"] == 15
    content = yaml.safe_load(template.text)
    assert content["cameras"]["cam_wrist"] == {"topic": "observation.images.cam_wrist"}
    assert content["goal"]["image"].keys() == {"cam_exterior", "cam_wrist"}
    assert "cam_exterior" in template.text
    assert "cam_wrist" in template.text
