"""/latent: adds the physical parameters to each latent's context, from its ROS parameters."""

from typing import Any

import numpy as np

from larp_ros.control.overrides import ParameterOverrides
from larp_ros.export.storage import read_model
from larp_ros.msg import Latent
from larp_ros.nodes.base import LATEST_QOS, GraphNode, NodeOptions
from larp_ros.nodes.parameters import Parameters, create_override_specs


class LatentNode(GraphNode):
    def __init__(self, options: NodeOptions) -> None:
        super().__init__("latent", options)
        metadata, _ = read_model(options.model)
        self._overrides = ParameterOverrides(metadata)
        Parameters(self, create_override_specs(metadata), self._configure)
        self._latent_publisher = self.create_publisher(Latent, "latent", LATEST_QOS)
        self.subscribe_in_graph(Latent, "encoded", self._on_latent, LATEST_QOS)

    def _configure(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            self._overrides.set_value(name, value)

    def _on_latent(self, latent: Latent) -> None:
        latent.slots = [*self._overrides.get_parameters(np.array(latent.cues)), *latent.slots]
        self._latent_publisher.publish(latent)
        self.output_count += 1
