"""The latent intervention of Enriched Latent Spaces."""

import torch
from torch import Tensor

from larp_ros.config.metadata import ModelMetadata
from larp_ros.data.state import MotionState
from larp_ros.export.world_model import WorldModel


class LatentOverrideModel(WorldModel):
    """Trained without labels. Each parameter overwrites the latent dimension of its cue."""

    keep_mask: Tensor
    """Over a packed state: 0 for the cues' dimensions and their deltas, and 1 elsewhere."""
    cue_masks: Tensor
    """One row per cue: the one-hot of its dimension in a packed state."""

    def __init__(self, metadata: ModelMetadata) -> None:
        super().__init__(metadata.replace_fields(properties={}, cues={}))
        self._cues = [metadata.cues[name] for name in metadata.properties]
        indices = torch.tensor([cue.unit for cue in self._cues])
        latent_mask = torch.ones(metadata.latent_size).index_fill(0, indices, 0)
        masks = MotionState(
            latent_mask,
            latent_mask.repeat(metadata.training.history - 1),
            torch.ones(metadata.command.motor_count),
        )
        cue_masks = torch.eye(self.dynamics.state_size)[indices]
        self.register_buffer("keep_mask", torch.cat(list(masks)), persistent=False)
        self.register_buffer("cue_masks", cue_masks, persistent=False)

    def estimate_cues(self, images: Tensor, latents: Tensor) -> Tensor:
        values = [_interpolate(latents[:, cue.unit], cue.levels, cue.values) for cue in self._cues]
        return torch.stack(values, dim=1)

    def predict_state(self, state: Tensor, action: Tensor, context: Tensor) -> Tensor:
        overridden, goal_context = self._apply_overrides(state, context)
        predicted = super().predict_state(overridden, action, goal_context)
        # The observed cues are restored, so that a prediction error reflects only the motion.
        return predicted * self.keep_mask + state * (1 - self.keep_mask)

    def compute_cost(self, state: Tensor, action: Tensor, context: Tensor) -> Tensor:
        overridden, goal_context = self._apply_overrides(state, context)
        return super().compute_cost(overridden, action, goal_context)

    def compute_terminal_value(self, state: Tensor, context: Tensor) -> Tensor:
        return super().compute_terminal_value(*self._apply_overrides(state, context))

    def compute_policy_action(self, state: Tensor, residual: Tensor, context: Tensor) -> Tensor:
        overridden, goal_context = self._apply_overrides(state, context)
        return super().compute_policy_action(overridden, residual, goal_context)

    def _apply_overrides(self, state: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The state with each cue at rest at its parameter's level, and the rest of `context`."""
        state = state * self.keep_mask
        for index, cue in enumerate(self._cues):
            levels = _interpolate(context[:, index], cue.values, cue.levels)
            state = state + self.cue_masks[index] * levels[:, None]
        return state, context[:, len(self._cues) :]


def _interpolate(inputs: Tensor, knots: list[float], values: list[float]) -> Tensor:
    """Piecewise linear over monotonic `knots`, and constant beyond them."""
    points = torch.tensor([knots, values])
    widths, rises = points[:, 1:] - points[:, :-1]
    fractions = ((inputs[:, None] - points[0, :-1]) / widths).clamp(0, 1)
    return values[0] + (fractions * rises).sum(dim=1)
