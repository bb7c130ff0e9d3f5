"""Properties that are read from a cue in the image, and overrides of a latent dimension."""

import numpy as np
import pytest
import torch

from larp_ros.agent import Agent
from larp_ros.config.base import LarpError
from larp_ros.experiments.episodes import run_episodes
from larp_ros.export.latent_override import LatentOverrideModel
from larp_ros.export.runtime import RuntimeModel
from larp_ros.tasks.factory import make_task

ENV_ID = "larp/Pendulum-v0"


def count_foreground_pixels(image):
    return (image[..., 2] < 128).sum()


def compute_return(cue_mass, override):
    agent = Agent.load("pendulum-cue")
    agent.set_property("mass", override)
    (score,) = run_episodes(agent, ENV_ID, {"mass": 0.9, "cue": cue_mass}, [501])
    return score.episode_return


def test_cue_changes_image_but_not_dynamics():
    plain_task = make_task(ENV_ID, mass=1.3, cue=False)
    cue_task = make_task(ENV_ID, mass=1.3, cue=True)
    plain_task.reset(seed=0)
    cue_task.reset(seed=0)
    for command in np.ones((5, 1)):
        plain_image, *_, plain_info = plain_task.step(command)
        cue_image, *_, cue_info = cue_task.step(command)
        assert np.array_equal(plain_info["state"], cue_info["state"])
        assert count_foreground_pixels(plain_image) < count_foreground_pixels(cue_image)


@pytest.mark.parametrize("mass", [0.3, 0.8, 1.3])
def test_cue_is_read_in_kilograms(mass):
    agent = Agent.load("pendulum-cue")
    agent.set_property("mass", "cue")
    image, _ = make_task(ENV_ID, mass=mass, cue=True).reset(seed=0)
    agent.act(image)
    assert agent.properties["mass"] == pytest.approx(mass, rel=0.12)


def test_model_without_cue_rejects_cue_setting():
    with pytest.raises(LarpError, match="no cue for mass"):
        Agent.load("pendulum").set_property("mass", "cue")


@torch.no_grad()
def test_mass_override_changes_only_cue_dimension():
    metadata = RuntimeModel("pendulum-cue").metadata
    network = LatentOverrideModel(metadata)
    cue = metadata.cues["mass"]
    state = torch.randn(1, network.dynamics.state_size, generator=torch.Generator().manual_seed(0))
    mass = torch.tensor([[cue.values[3]]])
    overridden_state, _ = network._apply_overrides(state, mass)
    assert float(overridden_state[0, cue.unit]) == pytest.approx(cue.levels[3], abs=1e-5)
    estimate = network.estimate_cues(images=None, latents=overridden_state)
    assert float(estimate) == pytest.approx(float(mass), abs=1e-4)
    changed_indices = (overridden_state != state)[0].nonzero().flatten().tolist()
    # The dimension itself, and its two deltas.
    assert changed_indices == [cue.unit + offset for offset in (0, 3, 6)]


def test_latent_override_has_same_effect_as_rendered_cue():
    correct_return = compute_return(cue_mass=0.9, override="cue")
    incorrect_return = compute_return(cue_mass=0.1, override="cue")
    gap = correct_return - incorrect_return
    assert gap > 500
    assert compute_return(cue_mass=0.1, override=0.9) == pytest.approx(correct_return, abs=gap / 4)
    assert compute_return(cue_mass=0.9, override=0.1) == pytest.approx(
        incorrect_return, abs=gap / 2
    )
