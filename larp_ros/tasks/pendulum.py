"""Gymnasium's Pendulum-v1, simulated and rendered by MuJoCo."""

import math

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.properties import Property
from larp_ros.tasks.physics import MujocoTask
from larp_ros.tasks.rendering import mujoco

MAX_SPEED = 8.0
"""Pendulum-v1's speed limit, in rad/s."""
VELOCITY_COST_WEIGHT = 0.1
"""Pendulum-v1's weight of the squared velocity, relative to the squared angle."""
TORQUE_COST_WEIGHT = 0.001
"""Pendulum-v1's weight of the squared torque, relative to the squared angle."""
GOAL_TOLERANCE = 0.3
"""Radians from upright within which the rod is at the goal."""
REAL_SUBSTEP_COUNT = 10
"""Physics steps per control step with the option `real`."""
CUE_LENGTH_PER_MASS = 0.7
"""Rendered length of the mass cue, in m/kg."""
CUE_MASS_OFFSET = 0.4
"""Kilograms added to the mass before it is scaled to a rendered length."""
CUE_LENGTH_RANGE = (0.4, 1.5)
"""Bounds of the rendered length, in meters."""


class Pendulum(MujocoTask):
    """A uniform rod whose motor is too weak to lift it directly.

    Args:
        cue: If true, the rendered length grows with the mass, as in Enriched Latent Spaces,
            regardless of the physical length. A number is the mass to render, in kg. If false,
            the image does not depend on the mass.
        real: Remove Pendulum-v1's speed limit, and integrate with a finer time step.
        torque: The torque limit, in N m.
    """

    scene = "pendulum.xml"
    goal_qpos = np.zeros(1)
    property_ranges = {
        "mass": Property(low=0.01, high=5, default=1, unit="kg"),
        "length": Property(low=0.3, high=1.4, default=1, unit="m"),
        "friction": Property(low=0, high=2, default=0, unit="N m"),
    }

    def __init__(
        self,
        cue: bool | float = False,
        real: bool = False,
        torque: float = 2.0,
        render_mode: str | None = None,
        **properties: float,
    ) -> None:
        self._cue = cue
        self._has_speed_limit = not real
        self._substep_count = REAL_SUBSTEP_COUNT if real else 1
        self._max_torque = torque
        super().__init__(render_mode, **properties)

    @property
    def _angle(self) -> float:
        return math.remainder(self.data.qpos[0], math.tau)

    def _configure_model(self) -> None:
        self.model.actuator_ctrlrange[0] = [-self._max_torque, self._max_torque]
        self.model.opt.timestep /= self._substep_count

    def _apply_properties(self, **properties: float) -> None:
        mass = properties["mass"]
        length = properties["length"]
        body = self.model.body("rod")
        body.mass = mass
        body.inertia = mass * length**2 / 12
        body.ipos[2] = length / 2
        geom = self.model.geom("rod")
        half_length = (self._compute_rendered_length(mass, length) - geom.size[0]) / 2
        geom.pos[2] = half_length
        geom.size[1] = half_length
        self.model.dof_frictionloss[0] = properties["friction"]

    def _compute_rendered_length(self, mass: float, length: float) -> float:
        if not self._cue:
            return length
        cue_mass = mass if self._cue is True else self._cue
        return float(np.clip(CUE_LENGTH_PER_MASS * (cue_mass + CUE_MASS_OFFSET), *CUE_LENGTH_RANGE))

    def _sample_initial_state(self) -> NDArray[np.float64]:
        return self.np_random.uniform([-math.pi, -1], [math.pi, 1])

    def _simulate_step(self) -> float:
        data = self.data
        previous_position = data.qpos[0]
        cost = (
            self._angle**2
            + VELOCITY_COST_WEIGHT * data.qvel[0] ** 2
            + TORQUE_COST_WEIGHT * data.ctrl[0] ** 2
        )
        mujoco.mj_step(self.model, data, self._substep_count)
        if self._has_speed_limit and abs(data.qvel[0]) > MAX_SPEED:
            # Pendulum-v1 clips the velocity before it integrates the position.
            data.qvel[0] = math.copysign(MAX_SPEED, data.qvel[0])
            data.qpos[0] = previous_position + data.qvel[0] * self.model.opt.timestep
        return -float(cost)

    def _is_at_goal(self) -> bool:
        return abs(self._angle) < GOAL_TOLERANCE
