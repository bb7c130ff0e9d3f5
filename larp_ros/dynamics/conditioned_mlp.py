"""The part encoder's dynamics model."""

import torch
from torch import Tensor

from larp_ros.data.state import MotionState
from larp_ros.dynamics.scaled_mlp import ScaledMlpDynamics
from larp_ros.dynamics.second_order import DIRECT_INPUT_SCALE


class ConditionedMlpDynamics(ScaledMlpDynamics):
    """Every network also reads the parameters, like a part of the pose.

    A simulator covers their whole range. So it can show effects that are no gain and no force,
    such as a payload's pull on its trolley.
    """

    def count_extra_features(self) -> int:
        return self.parameter_count

    def predict_acceleration(
        self, state: MotionState[Tensor], features: Tensor, conditioning: list[Tensor]
    ) -> Tensor:
        if self.parameter_count:
            features = torch.cat([features, conditioning[-1] / DIRECT_INPUT_SCALE], dim=1)
        return super().predict_acceleration(state, features, conditioning)
