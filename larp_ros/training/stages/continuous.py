"""The stages that train the dynamics model and the cost for continuous actions."""

import numpy as np
import torch

from larp_ros.config.base import LarpError
from larp_ros.config.command import Command
from larp_ros.costs.arrangement import ArrangementCost
from larp_ros.costs.goal_metric import GoalMetricCost
from larp_ros.costs.reward import RewardCost
from larp_ros.training.checks import check_reward_variation
from larp_ros.training.losses.arrangement_value import ArrangementValueLoss
from larp_ros.training.losses.equilibrium import EQUILIBRIUM_STEPS, EquilibriumLoss
from larp_ros.training.losses.filtered_prediction import (
    OPEN_LOOP_STEPS,
    FilteredPredictionLoss,
)
from larp_ros.training.losses.goal_value import GoalValueLoss
from larp_ros.training.losses.parameter_regression import (
    PARAMETER_HEAD_STEPS,
    ParameterRegressionLoss,
)
from larp_ros.training.losses.prediction import FILTERED_STEPS, PredictionLoss
from larp_ros.training.losses.reward import RewardLoss
from larp_ros.training.losses.value import ValueLoss
from larp_ros.training.reference_embedding import BATCH_SIZE
from larp_ros.training.run import TrainingRun

METRIC_PLANNING = {"planner": "residual", "horizon": 7, "samples": 64}
"""The defaults with `GoalMetricCost`, whose terminal value is more accurate than a long rollout."""


def select_cost(run: TrainingRun) -> None:
    """Unless `training.cost` names one: the reward if there are rewards and no goal image."""
    has_rewards = run.dataset.has_rewards
    default = (
        "reward" if has_rewards and run.goal_frame is None else run.metadata.encoder_entry.goal_cost
    )
    run.update_metadata(cost=run.rig.training.cost or default)
    if run.metadata.cost == "reward" and not has_rewards:
        raise LarpError("training.cost is 'reward', and the data has no rewards; use 'goal'")


def measure_command_range(run: TrainingRun) -> None:
    """Narrow the model's command range to the data's. A plan never exceeds it."""
    limits: Command = run.rig.command
    commands = [episode.commands for episode in run.dataset.episodes]
    if not limits.is_positional:  # A rest pose concerns only the gate, and need not be in the data.
        commands.append(np.array([limits.safe_command]))
    values = np.concatenate(commands)
    low, high = np.clip([values.min(axis=0), values.max(axis=0)], limits.low, limits.high).tolist()
    run.update_metadata(command=limits.replace_fields(low=low, high=high, safe=None, integer=False))


def train_parameter_head(run: TrainingRun) -> None:
    """Find the properties that one image reveals, and keep the head if there are any."""
    if not run.metadata.properties or run.model.encoder.regresses_cues:
        return
    sampler = run.encoded.sampler
    batches = zip(run.frames.split(BATCH_SIZE), run.latents.split(BATCH_SIZE), strict=True)
    with torch.no_grad():
        features = torch.cat([run.model.encoder.extract_cue_features(*each) for each in batches])
    features = sampler.resample_latents(features, torch.arange(len(sampler.actions)))
    loss = ParameterRegressionLoss(run.model.dynamics.parameter_normalizer, features, sampler)
    run.trainer.fit(loss, PARAMETER_HEAD_STEPS)
    run.update_metadata(cues=loss.select_cues(run.metadata.properties))
    if run.metadata.cues:
        run.model.parameter_head = loss.parameter_head


def train_dynamics(run: TrainingRun) -> None:
    loss = PredictionLoss(run.model, run.encoded.latents, run.encoded.sampler)
    run.trainer.fit(loss, run.rig.training.dynamics_steps)


def train_filtered_dynamics(run: TrainingRun) -> None:
    length = run.rig.training.history + FILTERED_STEPS + OPEN_LOOP_STEPS
    sampler = run.encoded.sampler.with_length(length)
    loss = FilteredPredictionLoss(run.model, run.encoded.latents, sampler)
    run.trainer.fit(loss, run.rig.training.dynamics_steps)
    run.update_metadata(filter_gains=loss.compute_gains().T.tolist())


def train_reward(run: TrainingRun) -> None:
    if isinstance(run.model.cost, RewardCost):
        loss = RewardLoss(
            run.model.cost, run.model.dynamics, run.encoded.latents, run.encoded.sampler
        )
        run.trainer.fit(loss, run.rig.training.reward_steps)
        run.add_warnings(check_reward_variation(run.encoded.sampler.rewards))


def train_terminal_value(run: TrainingRun) -> None:
    _, latents, sampler = run.encoded
    if isinstance(run.model.cost, GoalMetricCost):
        loss = _prepare_goal_metric(run, run.model.cost)
    elif isinstance(run.model.cost, ArrangementCost):
        loss = ArrangementValueLoss(run.model, run.metadata, latents, sampler)
    else:
        loss = ValueLoss(run.model, run.metadata, latents, sampler)
    run.trainer.fit(loss, run.rig.training.value_steps)


def _prepare_goal_metric(run: TrainingRun, cost: GoalMetricCost) -> ValueLoss:
    """Fit the data's support and its equilibria, and return the loss of the terminal value."""
    _, latents, sampler = run.encoded
    if cost.support:
        cost.support.fit(latents)
    run.set_planning_defaults(METRIC_PLANNING)
    equilibria = EquilibriumLoss(run.model, latents, sampler)
    run.trainer.fit(equilibria, EQUILIBRIUM_STEPS)
    return GoalValueLoss(run.model, run.metadata, latents, sampler, equilibria.latents.detach())
