"""Warm-started sampling in the manner of MPPI, with a terminal value."""

import numpy as np

from larp_ros.config.command import Command
from larp_ros.config.component_settings import MppiSettings
from larp_ros.data.signals import Floats
from larp_ros.data.state import Context, MotionState, pack
from larp_ros.planners.base import ContinuousPlanner, PlanningModel, sort_finite_costs

ELITE_FRACTION = 0.1
RANK_DECAY = 4
"""The last elite's weight is about exp(-RANK_DECAY) times the first's."""
MIN_NOISE_SCALE = 0.004
MAX_NOISE_SCALE = 1.5
"""Standard deviations of the samples' noise, as fractions of the action range."""
NOISE_CORRELATION = 0.7
"""Between consecutive control steps. Correlated noise can find a sustained effort."""
NOISE_BUFFER_SIZE = 4099
"""Noise sequences that are drawn once and reused. A prime, so that each meets every scale."""
FINAL_STRIDE = 4
MIN_SAMPLE_COUNT = 32
"""The last of several iterations uses one sample in `FINAL_STRIDE`, but at least this many."""


class Mppi(ContinuousPlanner):
    """Perturbs the previous plan and averages the elite samples.

    It differs from standard MPPI in three ways. Weights come from ranks, so there is no temperature
    to tune. The noise has many scales, so one setting serves both large and fine motions. The
    result is always a sequence that was rolled out, never an average of two modes.
    """

    def __init__(self, model: PlanningModel, settings: MppiSettings, limits: Command) -> None:
        super().__init__(model, settings, limits)
        horizon = settings.horizon
        sample_count = settings.samples
        self._iteration_count = settings.rounds
        self._elite_count = max(2, int(ELITE_FRACTION * sample_count))

        scales = np.geomspace(MIN_NOISE_SCALE, MAX_NOISE_SCALE, sample_count)
        self._noise_scales = (scales[:, None] * (self.high - self.low)).astype(np.float32)
        self._final_noise_scales = self._noise_scales
        if settings.rounds > 1:  # The command waits for the last iteration, which only corrects.
            stride = min(max(sample_count // MIN_SAMPLE_COUNT, 1), FINAL_STRIDE)
            self._final_noise_scales = self._noise_scales[::-stride][::-1].copy()

        lags = np.abs(np.subtract.outer(np.arange(horizon), np.arange(horizon)))
        correlation_root = np.linalg.cholesky(NOISE_CORRELATION**lags).astype(np.float32)
        shape = (horizon, NOISE_BUFFER_SIZE + sample_count, len(self.low))
        self._noise = np.tensordot(correlation_root, self.rng.standard_normal(shape, np.float32), 1)
        self.reset()

    def reset(self) -> None:
        super().reset()
        safe_command = np.array(self.model.metadata.command.safe_command, np.float32)
        self._restart_from(np.tile(safe_command, (self.settings.horizon, 1)))
        self._is_first_plan = True
        self._noise_offset = 0
        self._is_refined = False
        self._prediction: tuple[MotionState[Floats], Context[Floats]] | None = None
        """What the last plan expects the next to start from, until `prepare` has used it."""

    def prepare(self) -> None:
        """Shift the plan one step, and run all iterations but the last on the predicted state."""
        if self._prediction:
            self._restart_from(np.concatenate([self._best[1:], self._best[-1:]]))
            self._refine(*self._prediction)
            self._prediction = None

    def plan(self, state: MotionState[Floats], context: Context[Floats]) -> Floats | None:
        if self._is_first_plan and self.model.metadata.command.is_positional:
            self._restart_from(np.full_like(self._best, state.previous_action))  # Hold the pose.
        self._is_first_plan = False
        self.prepare()
        self._refine(state, context)
        self._is_refined = False
        next_state = self._run_iteration(state, context, is_final=True)
        if next_state is None:
            return None
        self._prediction = (self.unpack_state(next_state), context)
        return self._best

    def _restart_from(self, actions: Floats) -> None:
        self._best = actions
        self._mean = actions

    def _refine(self, state: MotionState[Floats], context: Context[Floats]) -> None:
        """All iterations but the last, once per plan."""
        if not self._is_refined:
            self._is_refined = True
            for _ in range(self._iteration_count - 1):
                self._run_iteration(state, context, is_final=False)

    def _run_iteration(
        self, state: MotionState[Floats], context: Context[Floats], is_final: bool
    ) -> Floats | None:
        """Improve the plan. Returns the packed state after one step, if any cost is finite."""
        scales = self._final_noise_scales if is_final else self._noise_scales
        actions = self._take_noise(len(scales)) * scales + self._mean[:, None]
        actions[:, 0] = self._best
        actions[:, 1] = self._mean
        actions = self.clip_actions(actions, state.previous_action)
        rollout = self.model.rollout(
            pack(state), actions, self.pack_context(context), quantized=True
        )
        elites = sort_finite_costs(self.compute_total_costs(rollout))[: self._elite_count]
        if not len(elites):
            return None
        self._best = actions[:, elites[0]]
        if not is_final:
            weights = np.exp(-RANK_DECAY * np.arange(len(elites), dtype=np.float32) / len(elites))
            self._mean = weights / weights.sum() @ actions[:, elites]
        return rollout.states[0, elites[0]]

    def _take_noise(self, sample_count: int) -> Floats:
        """The next sequences in the buffer, shape (horizon, sample_count, motor_count)."""
        start = self._noise_offset
        self._noise_offset = (start + (sample_count % NOISE_BUFFER_SIZE or 1)) % NOISE_BUFFER_SIZE
        return self._noise[:, start : start + sample_count]
