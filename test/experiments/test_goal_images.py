import numpy as np
import pytest
import torch
from std_srvs.srv import Trigger

from larp_ros.agent import Agent
from larp_ros.config.base import ASSETS
from larp_ros.data.preprocessing import preprocess_image
from larp_ros.experiments.goal_images import evaluate_goals
from larp_ros.export.onnx_export import export_model
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.weights import load_network
from larp_ros.msg import Latent
from larp_ros.tasks.factory import make_task
from larp_ros.tasks.push_t import PushT


@pytest.mark.parametrize(("model", "goal_steps"), [("push-t", 25), ("push-goal", None)])
def test_shipped_model_reaches_most_goal_images(model, goal_steps):
    """At its measured rate of over 90%, fewer than 4 of 6 has a probability under 2%."""
    episodes = evaluate_goals(ASSETS / "models", model, goal_steps, 6)["episodes"]
    outcomes = [each["success"] for each in episodes if each["must_move"]]
    assert len(outcomes) == 6
    assert sum(outcomes) >= 4


def test_exported_shape_encoder_matches_torch():
    model = RuntimeModel("push-t")
    network = load_network(model.metadata, model.files)
    model.files = export_model(network, model.metadata)
    image = PushT().reset(seed=0)[0]
    expected = network.encoder(torch.from_numpy(preprocess_image(model.metadata.view, image))[None])
    assert model.encode_image(image) == pytest.approx(expected[0].numpy(), abs=1e-3)


def test_untouched_block_does_not_drift_in_the_model():
    agent = Agent.load("push-t")
    latent = np.array([0, 0, 0.8, 0, -2, -2])
    state = np.r_[latent, np.zeros(8)]
    states = agent.model.predict_states(state, np.full((10, 1, 2), [0.3, 0]), latent)
    assert np.abs(states[-1, 0, :4] - latent[:4]).max() < 0.03
    assert states[-1, 0, 4] > -1


def test_graph_takes_each_goal_image_from_the_simulator(harness):
    model = RuntimeModel("push-goal")
    task = make_task("larp/Push-v0", goal_image=True)
    goals = [model.encode_goal(task.reset(seed=seed)[1]["goal"]) for seed in (0, 7)]
    assert np.abs(goals[0] - goals[1]).max() > 0.5
    latents = harness.subscribe(Latent, "/latent", reliable=False)
    harness.start_larp("run", "push-goal")

    def wait_for_goal(goal):
        expected = pytest.approx(goal.tolist(), abs=0.01)
        harness.wait_until(lambda: latents and list(latents[-1].slots[1:]) == expected, 60)

    wait_for_goal(goals[0])
    assert harness.set_parameter("/sim", "seed", 7).successful
    assert harness.call_service(Trigger, "/sim/reset").message == "seed 7"
    wait_for_goal(goals[1])
