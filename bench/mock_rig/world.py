"""The mock rig without ROS: a mechanism and a camera, each with a transport delay."""

from collections import deque
from collections.abc import Sequence

from bench.mock_rig.appearance import Appearance, Frame
from bench.mock_rig.mechanisms import MECHANISMS
from bench.mock_rig.topics import CAMERA_TOPIC, COMMAND_TOPIC

FRAME_RATE = 30
"""Camera rate, in Hz."""
CONTROL_RATE = 20
"""`rate` in the rig file, in Hz."""
TIME_STEP = 0.001
"""Integration step, in s."""


class World:
    """The simulation, advanced by `render_frame`.

    Args:
        mechanism: A key of `MECHANISMS`.
        style: A key of `STYLES`.
        seed: Seed of the appearance.
        delay: Delay from command to image in s, half in the motor and half in the camera.
        now: Start time, in s.
    """

    def __init__(self, mechanism: str, style: str, seed: int, delay: float, now: float) -> None:
        self.mechanism = MECHANISMS[mechanism]()
        self.appearance = Appearance(style, seed)
        self.one_way_delay = delay / 2
        self._time = now - self.one_way_delay
        self._command: Sequence[float] = [0.0] * len(self.mechanism.limit)
        if self.mechanism.interface == "position":
            self._command = self.mechanism.rest_position
        self._pending_commands: deque[tuple[float, Sequence[float]]] = deque()

    def send_command(self, values: Sequence[float], now: float) -> None:
        """Queue a command. It is held until the next, as in ros2_control's forward controller."""
        self._pending_commands.append((now + self.one_way_delay, values))

    def render_frame(self, now: float) -> Frame:
        """Integrate up to the exposure time of the YUYV frame delivered at `now`, and return it."""
        pending = self._pending_commands
        while self._time + TIME_STEP / 2 < now - self.one_way_delay:
            while pending and pending[0][0] <= self._time + TIME_STEP / 2:
                _, self._command = pending.popleft()
            self.mechanism.step(self._command, TIME_STEP)
            self._time += TIME_STEP
        return self.render_pose(self.mechanism.position, now)

    def render_pose(self, pose: Sequence[float], time: float) -> Frame:
        """Return a YUYV frame of `pose` in the illumination at `time`. No joint moves."""
        return self.appearance.render_yuyv(self.mechanism.compute_skeleton(pose), time)

    def create_rig_file(self) -> str:
        """Return the text of a rig file, whose goal image is goal.png."""
        high = self.mechanism.limit
        low = [-limit for limit in high]
        return (
            f"rate: {CONTROL_RATE}\n"
            f"camera: {{topic: {CAMERA_TOPIC}}}\n"
            "command:\n"
            f"  topic: {COMMAND_TOPIC}\n"
            f"  interface: {self.mechanism.interface}\n"
            f"  low: {low}\n"
            f"  high: {high}\n"
            "goal: {image: goal.png}\n"
        )
