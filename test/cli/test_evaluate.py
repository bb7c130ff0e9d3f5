"""`larp evaluate`, on a recording of the mock rig that its model never saw."""

import json
import math
from dataclasses import replace

from bench.harness import run_larp
from bench.mock_bags import create_joint_state, generate_exploration_rows, write_bag
from bench.mock_rig.world import World
from larp_ros.config.rig import load_rig
from larp_ros.experiments.evaluation.data import load_evaluation_data
from larp_ros.experiments.evaluation.verdict import evaluate_model
from larp_ros.export.runtime import RuntimeModel
from larp_ros.training.trainer import create_silent_progress
from rigs import PENDULUM, START_TIME, create_small_jpeg


def generate_rows(rig):
    """The encoder's joint is the sine of the angle, which does not wrap."""
    world = World(*PENDULUM, START_TIME)
    world.mechanism.set_position([0.1])
    for row in generate_exploration_rows(world, rig, START_TIME, 40, create_small_jpeg):
        yield row
        if "camera" in row[1]:
            sine = math.sin(world.mechanism.position[0])
            yield row[0], "/joint_states", create_joint_state(["x"], [sine])


def test_good_model_passes_and_fails_once_its_motor_is_reversed(trained, tmp_path):
    assert (trained / "training.log").read_text().splitlines()[-1].startswith("Verdict: Pass.")
    rig = load_rig(trained / "rig.yaml")
    bag = write_bag(tmp_path / "held-out", generate_rows(rig))
    result = run_larp("evaluate", trained / "model", "--data", bag, "--out", tmp_path / "report")
    assert result.returncode == 0, result.stdout + result.stderr
    results = json.loads((tmp_path / "report/results.json").read_text())
    assert results["verdict"] == "pass"
    for title in ("Latent error", "Joint error"):
        row = results["tables"][title][1]
        assert row["Model"] < 0.5 * min(row["Holding still"], row["Constant velocity"])
    assert (tmp_path / "report/report.html").read_text().count("<img") == 4

    model = RuntimeModel(trained / "model")
    model.metadata = model.metadata.replace_fields(goal_latent=[])
    data = load_evaluation_data(model, rig, [bag], create_silent_progress)
    reversed_motor = data.transitions._replace(actions=-data.transitions.actions)
    verdict, sections = evaluate_model(replace(data, transitions=reversed_motor))
    assert verdict == "fail"
    failures = {row["Check"] for row in sections[0].rows if row["Verdict"] == "fail"}
    assert failures - {"Precision"} == {"Prediction"}
