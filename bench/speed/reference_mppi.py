"""pytorch-mppi on a larp_ros model, behind the `Planner` interface."""

import torch
from pytorch_mppi import MPPI
from torch import Tensor

from larp_ros.config.planning import PlannerSettings
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, MotionState, pack
from larp_ros.export.runtime import RuntimeModel
from larp_ros.export.weights import load_network
from larp_ros.planners.base import ContinuousPlanner


class ReferenceMppi(ContinuousPlanner):
    """Plans with the torch form of the model's dynamics, cost and terminal value."""

    def __init__(
        self,
        model: RuntimeModel,
        settings: PlannerSettings,
        noise_std: float = 1.0,
        temperature: float = 1.0,
        is_compiled: bool = False,
    ) -> None:
        network = load_network(model.metadata, model.files)
        network.requires_grad_(False)
        limits = model.metadata.command
        # The callbacks capture this tensor, and `plan` overwrites it in place.
        context = torch.zeros(settings.samples, model.metadata.context_size)
        self._context = context

        def compute_terminal_cost(states: Tensor, actions: Tensor) -> Tensor:
            return network.compute_terminal_value(states[0, :, -1], context)

        self._mppi = MPPI(
            lambda state, action: network.predict_state(state, action, context),
            lambda state, action: network.compute_cost(state, action, context),
            network.dynamics.state_size,
            noise_std**2 * torch.eye(limits.motor_count),
            settings.samples,
            settings.horizon,
            terminal_state_cost=compute_terminal_cost,
            lambda_=temperature,
            u_min=torch.tensor(limits.low),
            u_max=torch.tensor(limits.high),
        )
        if is_compiled:
            torch.compiler.reset()
            self._mppi.compile(dynamic=False)
        super().__init__(model, settings, limits)
        self.reset()

    def reset(self) -> None:
        torch.manual_seed(self.settings.seed)
        self._mppi.U = torch.zeros_like(self._mppi.U)

    @torch.inference_mode()
    def plan(self, state: MotionState[Floats], context: Context[Floats]) -> Floats:
        self._context[:] = torch.from_numpy(pack(context))
        return self._mppi.command(torch.from_numpy(pack(state)))[None].numpy()
