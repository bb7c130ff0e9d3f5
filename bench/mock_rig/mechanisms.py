"""Dynamics of the mock rig's mechanisms. Angles are in radians, and 0 points up."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

FRICTION_VELOCITY_SCALE = 0.05
"""Velocity scale of the tanh that smooths Coulomb friction, in rad/s."""

Point = tuple[float, float]


class Mechanism(ABC):
    joint_names: list[str]
    limit: list[float]
    """Maximum absolute command of each motor."""
    interface = "effort"
    rest_position: list[float]

    def __init__(self) -> None:
        self.set_position(self.rest_position)

    def set_position(self, position: Sequence[float]) -> None:
        """Set the joint positions, and zero the velocities."""
        self.position = list(position)
        self.velocity = [0.0] * len(position)

    def step(self, command: Sequence[float], time_step: float) -> None:
        """Clip `command`, and take one semi-implicit Euler step of `time_step` seconds."""
        pairs = zip(command, self.limit, strict=True)
        clipped = [max(-limit, min(limit, value)) for value, limit in pairs]
        for joint, acceleration in enumerate(self.compute_accelerations(clipped)):
            self.velocity[joint] += acceleration * time_step
            self.position[joint] += self.velocity[joint] * time_step

    @abstractmethod
    def compute_accelerations(self, command: list[float]) -> list[float]: ...

    @abstractmethod
    def compute_skeleton(self, position: Sequence[float]) -> list[Point]:
        """Return the base and the end of each link, all within the unit circle."""


class Pendulum(Mechanism):
    """Inertia, gravity and Coulomb friction are fitted to DFKI's torque-limited pendulum."""

    GRAVITY_TORQUE = 3.69
    """Torque of gravity on the horizontal rod, in N m. The motor's limit is 54% of it."""
    INERTIA = 0.19
    """Moment of inertia about the pivot, in kg m^2."""
    FRICTION = 0.17
    """Coulomb friction, in N m."""
    DAMPING = 0.01
    """Viscous damping, in N m s/rad."""

    joint_names = ["pivot"]
    limit = [2.0]
    rest_position = [math.pi]

    def compute_accelerations(self, command: list[float]) -> list[float]:
        (angle,) = self.position
        (velocity,) = self.velocity
        friction = self.FRICTION * _smooth_sign(velocity) + self.DAMPING * velocity
        return [(command[0] + self.GRAVITY_TORQUE * math.sin(angle) - friction) / self.INERTIA]

    def compute_skeleton(self, position: Sequence[float]) -> list[Point]:
        return [(0, 0), (math.sin(position[0]), math.cos(position[0]))]


class Arm(Mechanism):
    """A horizontal two-link arm with coupled inertia. Both joints are continuous."""

    INERTIA = (0.09, 0.025)
    """Diagonal of the mass matrix with the elbow at a right angle, in kg m^2."""
    COUPLING_INERTIA = 0.015
    """Off-diagonal entry at that pose, and amplitude of its cos(elbow) term, in kg m^2."""
    FRICTION = (0.06, 0.025)
    """Coulomb friction of each joint, in N m."""
    DAMPING = (0.25, 0.09)
    """Viscous damping of each joint, in N m s/rad."""

    joint_names = ["shoulder", "elbow"]
    limit = [1.0, 0.4]
    rest_position = [2.0, 1.0]

    def compute_accelerations(self, command: list[float]) -> list[float]:
        shoulder_velocity, elbow_velocity = self.velocity
        cosine_term = self.COUPLING_INERTIA * math.cos(self.position[1])
        sine_term = self.COUPLING_INERTIA * math.sin(self.position[1])
        shoulder_torque = self._subtract_friction(0, command[0])
        elbow_torque = self._subtract_friction(1, command[1])
        # Coriolis and centrifugal torques.
        shoulder_torque += sine_term * elbow_velocity * (2 * shoulder_velocity + elbow_velocity)
        elbow_torque -= sine_term * shoulder_velocity**2
        # Invert the symmetric 2 x 2 mass matrix.
        shoulder_inertia = self.INERTIA[0] + 2 * cosine_term
        elbow_inertia = self.INERTIA[1]
        coupling = self.COUPLING_INERTIA + cosine_term
        determinant = shoulder_inertia * elbow_inertia - coupling**2
        return [
            (elbow_inertia * shoulder_torque - coupling * elbow_torque) / determinant,
            (shoulder_inertia * elbow_torque - coupling * shoulder_torque) / determinant,
        ]

    def compute_skeleton(self, position: Sequence[float]) -> list[Point]:
        x = 0.55 * math.sin(position[0])
        y = 0.55 * math.cos(position[0])
        forearm_angle = position[0] + position[1]
        tip = (x + 0.45 * math.sin(forearm_angle), y + 0.45 * math.cos(forearm_angle))
        return [(0, 0), (x, y), tip]

    def _subtract_friction(self, joint: int, torque: float) -> float:
        velocity = self.velocity[joint]
        coulomb_torque = self.FRICTION[joint] * _smooth_sign(velocity)
        return torque - self.DAMPING[joint] * velocity - coulomb_torque


class Servo(Pendulum):
    """The pendulum's rod on a critically damped position servo."""

    BANDWIDTH = 15.0
    """Natural frequency, in rad/s."""

    limit = [2.8]
    interface = "position"
    rest_position = [2.7]

    def compute_accelerations(self, command: list[float]) -> list[float]:
        error = command[0] - self.position[0]
        return [self.BANDWIDTH * (self.BANDWIDTH * error - 2 * self.velocity[0])]


def _smooth_sign(velocity: float) -> float:
    return math.tanh(velocity / FRICTION_VELOCITY_SCALE)


MECHANISMS: dict[str, type[Mechanism]] = {"pendulum": Pendulum, "arm": Arm, "servo": Servo}
