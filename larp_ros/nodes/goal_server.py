"""The server of the action `reach_goal`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rclpy.action import ActionServer, CancelResponse
from rclpy.task import Future

from larp_ros.action import ReachGoal
from larp_ros.config.base import LarpError
from larp_ros.config.view import DEFAULT_CAMERA
from larp_ros.msg import State
from larp_ros.nodes.base import LATEST_QOS, LarpNode

POLL_INTERVAL = 0.05
"""Seconds between checks for a cancellation or a timeout. They must work with no frames."""


@dataclass
class _Request:
    handle: Any
    goal_latent: list[float]
    deadline: float
    distance: float = math.nan
    result: Future = field(default_factory=Future)


class GoalServer:
    """Follows one request at a time. It reads `state` only meanwhile, which costs CPU time."""

    def __init__(
        self,
        node: LarpNode,
        set_goal_images: Callable[[Mapping[str, Any]], list[float]],
        hold_pose: Callable[[], None],
    ) -> None:
        """Start the server.

        Args:
            node: The node that owns the goal.
            set_goal_images: Takes an Image per camera. Returns the latent, or raises LarpError.
            hold_pose: Makes the current pose the goal.
        """
        self._node = node
        self._set_goal_images = set_goal_images
        self._hold_pose = hold_pose
        self._request: _Request | None = None
        self._server = ActionServer(
            node,
            ReachGoal,
            "reach_goal",
            self._execute_request,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    def abort_request(self, reason: str) -> None:
        if self._request:
            self._finish_request(self._request.handle.abort, message=reason)

    async def _execute_request(self, handle: Any) -> Any:
        timeout = handle.request.timeout
        try:
            if not timeout >= 0:
                raise LarpError(f"timeout must be 0 or more seconds, not {timeout}")
            goal_latent = self._set_goal_images(_get_images(handle.request))
        except LarpError as error:
            handle.abort()
            return ReachGoal.Result(distance=math.nan, message=str(error))
        node = self._node
        request = _Request(handle, goal_latent, node.get_time() + (timeout or math.inf))
        self._request = request
        self._subscription = node.subscribe_in_graph(State, "state", self._on_state, LATEST_QOS)
        self._timer = node.create_steady_timer(POLL_INTERVAL, self._check_interruption)
        return await request.result

    def _on_state(self, state: State) -> None:
        request = self._request
        # A state that was under way at the request still has the goal before it.
        if request and list(state.slots[-len(request.goal_latent) :]) == request.goal_latent:
            request.distance = state.distance
            request.handle.publish_feedback(ReachGoal.Feedback(distance=state.distance))
            if state.arrived:
                self._finish_request(request.handle.succeed, arrived=True)

    def _check_interruption(self) -> None:
        request = self._request
        if request and request.handle.is_cancel_requested:
            self._finish_request(request.handle.canceled)
            self._hold_pose()
        elif request and self._node.get_time() > request.deadline:
            self.abort_request(f"no arrival within {request.handle.request.timeout:g} s")
            self._hold_pose()

    def _finish_request(self, set_status: Callable[[], None], **fields: object) -> None:
        assert self._request
        set_status()
        self._request.result.set_result(ReachGoal.Result(distance=self._request.distance, **fields))
        self._request = None
        self._node.destroy_subscription(self._subscription)
        self._node.destroy_timer(self._timer)


def _get_images(goal: Any) -> dict[str, Any]:
    if len(goal.cameras) != len(goal.images):
        raise LarpError(f"cameras has {len(goal.cameras)} name(s) for {len(goal.images)} image(s)")
    return dict(zip(goal.cameras, goal.images, strict=True)) or {DEFAULT_CAMERA: goal.image}
