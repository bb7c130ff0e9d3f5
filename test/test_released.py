"""What users stored with each released format must keep opening. Never change these files."""

import json
from pathlib import Path

import numpy as np
import pytest

from larp_ros.agent import Agent
from larp_ros.config.domain_shift import DomainShiftConfig
from larp_ros.config.rig import load_rig
from larp_ros.data.bag_recording import BagRecording
from larp_ros.data.bags import open_bags
from larp_ros.experiments.episodes import run_episodes, run_plant_episodes
from larp_ros.experiments.inspection import inspect_model
from larp_ros.export.weights import load_network
from larp_ros.tasks.factory import make_task
from larp_ros.tasks.plant import Plant
from released_outputs import compute_outputs

FORMAT_1 = Path(__file__).parent / "released" / "format1"


def test_format_1_model_swings_up():
    agent = Agent.load(FORMAT_1 / "model")
    assert agent.model.metadata.format == 1
    assert not agent.model.metadata.describe_incompatibility(load_rig(FORMAT_1 / "rig.yaml"))
    agent.set_property("mass", 0.5)
    assert all(
        score.success for score in run_episodes(agent, "larp/Pendulum-v0", {"mass": 0.5}, [0, 1])
    )


def test_format_1_model_estimates_the_mass_and_can_be_inspected():
    agent = Agent.load(FORMAT_1 / "model")
    run_episodes(agent, "larp/Pendulum-v0", {"mass": 0.5}, [3], step_count=40)
    assert agent.properties["mass"] == pytest.approx(0.5, rel=0.15)
    assert [row["Active"] for row in inspect_model(FORMAT_1 / "model")[0].rows] == [True, True]


def test_format_1_recording_opens():
    (bag,) = open_bags([FORMAT_1 / "bag"])
    recording = BagRecording(bag, load_rig(FORMAT_1 / "rig.yaml"))
    assert recording.labels == {"mass": pytest.approx(0.8)}
    assert len(list(bag.read_messages(recording.camera_topics.values()))) == 11
    assert recording.frame_counts == {"camera": 11}


def test_format_2_model_reads_its_cue_and_swings_up():
    agent = Agent.load(FORMAT_1.with_name("format2") / "model")
    assert agent.model.metadata.format == 2
    agent.set_property("mass", "cue")
    (score,) = run_episodes(agent, "larp/Pendulum-v0", {"mass": 0.5, "cue": True}, [0])
    assert score.success
    assert agent.properties["mass"] == pytest.approx(0.5, abs=0.05)


def test_format_3_model_pushes_the_ball_to_the_goal():
    agent = Agent.load(FORMAT_1.with_name("format3") / "model")
    assert (agent.model.metadata.format, agent.model.has_decoder) == (3, True)
    assert all(
        score.success for score in run_episodes(agent, "larp/Push-v0", {"mass": 0.74}, [2, 6])
    )


def test_format_4_model_and_recording_give_the_outputs_of_their_release():
    """outputs.json is `compute_outputs` as commit d91c122 ran it."""
    directory = FORMAT_1.with_name("format4")
    expected = json.loads((directory / "outputs.json").read_bytes())
    actual = compute_outputs(directory)
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-6, atol=1e-3, err_msg=name)


def test_format_4_model_swings_up():
    agent = Agent.load(FORMAT_1.with_name("format4") / "model")
    assert agent.model.metadata.format == 4
    agent.set_property("mass", 0.5)
    assert all(
        score.success for score in run_episodes(agent, "larp/Pendulum-v0", {"mass": 0.5}, range(4))
    )


def test_model_with_a_fallback_encoder_still_uses_it():
    agent = Agent.load(FORMAT_1.with_name("format3") / "fallback")
    plant = Plant(make_task("larp/Pendulum-v0", mass=0.5), DomainShiftConfig(background=True))
    assert all(score.success for score in run_plant_episodes(agent, plant, [1, 2]))
    assert agent.estimator.encoder_output.fallback_weight == 1
    assert load_network(agent.model.metadata, agent.model.files)


def test_rig_file_with_a_removed_key_opens(tmp_path):
    (tmp_path / "rig.yaml").write_text(
        "simulator: {env: larp/Pendulum-v0}\ntraining: {looks_steps: 14000, image_size: 64}"
    )
    assert load_rig(tmp_path / "rig.yaml").training.image_size == 64
