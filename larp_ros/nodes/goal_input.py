"""The current goal, and the ways to set it: a parameter, topics and the action `reach_goal`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from sensor_msgs.msg import Image

from larp_ros.config.base import LarpError
from larp_ros.config.rig import Rig
from larp_ros.config.view import DEFAULT_CAMERA
from larp_ros.data.images import decode_image, read_images
from larp_ros.export.runtime import RuntimeModel
from larp_ros.nodes.base import RELIABLE_QOS, GraphNode
from larp_ros.nodes.goal_server import GoalServer
from larp_ros.nodes.parameters import Parameters, ParameterSpec


class GoalInput:
    def __init__(
        self, node: GraphNode, rig: Rig, model: RuntimeModel, get_pose: Callable[[], list[float]]
    ) -> None:
        """`get_pose` returns the newest latent. With no frame so far, it is empty: no goal."""
        self._node = node
        self._model = model
        self._cameras = model.metadata.camera_names
        self._pending_images: dict[str, Image] = {}
        self.latent = model.metadata.goal_latent
        if model.metadata.uses_goal:
            self._server = GoalServer(node, self._set_images, lambda: self._set_latent(get_pose()))
            self._declare_parameter(rig.goal_paths)
        else:
            Parameters(node, {}, lambda _: None)
            if rig.goal:
                node.get_logger().warning(
                    "this model was trained on rewards, and ignores goal.image"
                )
        for name in self._cameras:
            topic = f"goal/{name}" if len(self._cameras) > 1 else "goal"
            node.create_subscription(Image, topic, partial(self._on_image, name), RELIABLE_QOS)

    @property
    def is_missing(self) -> bool:
        return not self.latent and self._model.metadata.uses_goal

    def _declare_parameter(self, paths: Mapping[str, Path]) -> None:
        """After a restart, the goal that was in use takes precedence over the parameter."""
        saved_goal = self._node.persistent_state.values.get("goal")
        descriptor = ParameterDescriptor(
            description="The path of the goal image, or NAME=PATH,NAME=PATH for several cameras"
        )
        items = (f"{name}={path}" if len(paths) > 1 else str(path) for name, path in paths.items())
        spec = ParameterSpec(",".join(items), descriptor, self._check_parameter)
        Parameters(self._node, {"goal": spec}, self._configure)
        if saved_goal:
            self._set_latent(saved_goal)

    def _check_parameter(self, text: object) -> str:
        if not text:
            raise LarpError("goal needs the path of an image file")
        self._encode_files(str(text))
        return str(text)

    def _encode_files(self, text: str) -> list[float]:
        paths = {DEFAULT_CAMERA: Path(text)}
        if len(self._cameras) > 1:
            _, *parts = re.split(f"(?:^|, ?)({'|'.join(self._cameras)})=", text)
            paths = dict(zip(parts[::2], map(Path, parts[1::2]), strict=True))
            if paths.keys() != {*self._cameras}:
                raise LarpError(f"goal needs {','.join(f'{name}=PATH' for name in self._cameras)}")
        return self._model.encode_goal(read_images(paths)).tolist()

    def _configure(self, values: dict[str, Any]) -> None:
        if values["goal"]:
            self._set_latent(self._encode_files(values["goal"]))

    def _set_latent(self, latent: list[float]) -> None:
        self._server.abort_request("another goal replaced it")
        self._pending_images = {}
        self.latent = latent
        self._node.persistent_state.save(goal=latent)

    def _set_images(self, messages: Mapping[str, Image]) -> list[float]:
        images = {name: decode_image(message) for name, message in messages.items()}
        self._set_latent(self._model.encode_goal(images).tolist())
        return self.latent

    def _on_image(self, camera: str, message: Image) -> None:
        """The goal changes once each camera's topic has had a new image."""
        self._pending_images[camera] = message
        if len(self._pending_images) == len(self._cameras):
            messages, self._pending_images = self._pending_images, {}
            try:
                self._set_images(messages)
            except LarpError as error:
                self._node.get_logger().warning(f"kept the old goal: {error}")
