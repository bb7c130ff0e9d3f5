"""A dynamics model with random errors, so that a policy cannot rely on the model's own."""

import torch
from torch import Tensor, nn

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.dynamics.second_order import SecondOrderDynamics
from larp_ros.training.losses.filtered_prediction import compute_error_scales
from larp_ros.training.losses.prediction import compute_prediction_errors, correct_state
from larp_ros.training.sampler import SequenceSampler

SAMPLE_COUNT = 2048
INNOVATION_FACTOR = 1.5
"""The noise's standard deviation over the median innovation, as for a normal variable."""
MAX_EXTRA_DELAY = 0.2
"""In control steps."""
MAX_GAIN_LOSS = 0.15
"""The fraction of an effort or a velocity that may have no effect."""


class DisturbedDynamics(nn.Module):
    """Delays and weakens each action, and adds innovations like those of the state filter.

    Control compensates a gain and a delay in the randomized ranges. What remains of a low gain is
    an earlier saturation, and of a delay the error of predicting across it.
    """

    filter_gains: Tensor
    innovation_stds: Tensor
    bounds: Tensor

    def __init__(
        self,
        dynamics: SecondOrderDynamics,
        metadata: ModelMetadata,
        latents: Tensor,
        sampler: SequenceSampler,
    ) -> None:
        """`latents` has one row per control step."""
        super().__init__()
        self.dynamics = dynamics
        self._max_gain_loss = 0 if metadata.command.is_positional else MAX_GAIN_LOSS
        gains = torch.tensor(metadata.filter_gains or [(1.0, 1.0)]).T
        indices = sampler.sample(SAMPLE_COUNT)
        sequences = latents[indices]
        with torch.no_grad():
            inputs = sampler.get_model_inputs(indices)
            innovations = compute_prediction_errors(dynamics, sequences, *inputs, gains)[-1]
            innovations /= compute_error_scales(dynamics, sequences[-2] - sequences[-3])
        self.register_buffer("filter_gains", gains)
        ranges = metadata.randomization
        self._delay_steps = [metadata.rate * delay for delay in ranges.delay] if ranges else [0, 0]
        self._gain_range = metadata.gain_range
        self.register_buffer("bounds", torch.tensor([metadata.command.low, metadata.command.high]))
        stds = INNOVATION_FACTOR * innovations.abs().median(dim=0).values
        self.register_buffer("innovation_stds", stds)

    def forward(
        self, state: MotionState[Tensor], action: Tensor, parameters: Tensor
    ) -> MotionState[Tensor]:
        delays, losses = torch.rand(2, len(action), 1)
        applied = torch.lerp(action, state.previous_action, MAX_EXTRA_DELAY * delays)
        if self._gain_range[0] < 1:
            applied = applied.clamp(
                *torch.empty_like(delays).uniform_(*self._gain_range) * self.bounds[:, None]
            )
        state = self.dynamics(state, applied * (1 - self._max_gain_loss * losses), parameters)
        scales = compute_error_scales(self.dynamics, self.dynamics.split_deltas(state)[0].detach())
        scales = scales * (1 + torch.empty_like(scales).uniform_(*self._delay_steps)).sqrt()
        innovation = scales * self.innovation_stds * torch.randn_like(state.latent)
        return correct_state(state._replace(previous_action=action), innovation, *self.filter_gains)
