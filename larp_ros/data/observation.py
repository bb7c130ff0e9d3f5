"""What the controller senses in one control step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from larp_ros.config.base import LarpError
from larp_ros.config.view import DEFAULT_CAMERA, View
from larp_ros.data.preprocessing import Image, preprocess_image
from larp_ros.data.signals import Floats

type Images = Image | Mapping[str, Image]
"""The only camera's image, or images by camera name."""


@dataclass(frozen=True)
class Observation:
    images: Mapping[str, Image]
    """By camera name: uint8, shape (height, width, channels)."""
    joint_positions: Floats | None = None
    """Shape (joint_count,)."""
    stamp: float = 0.0
    """Seconds on the controller's clock."""

    @classmethod
    def from_images(
        cls, images: Images, joint_positions: Floats | None = None, stamp: float = 0.0
    ) -> Self:
        named_images = images if isinstance(images, Mapping) else {DEFAULT_CAMERA: images}
        return cls(named_images, joint_positions, stamp)

    def select_images(self, views: Sequence[View]) -> list[Image]:
        """One for each view. The only camera's image needs no name."""
        names = [view.camera for view in views]
        if len(names) == 1 and DEFAULT_CAMERA in self.images:
            return [self.images[DEFAULT_CAMERA]]
        if missing := [name for name in names if name not in self.images]:
            raise LarpError(
                f"no image for the camera '{missing[0]}'; the model takes images by camera name: "
                f"{', '.join(names)}"
            )
        return [self.images[name] for name in names]

    def create_frame(self, views: Sequence[View]) -> Image:
        """The encoder's input: the preprocessed images, concatenated along the channels."""
        parts = list(map(preprocess_image, views, self.select_images(views)))
        return parts[0] if len(parts) == 1 else np.dstack(parts)
