"""Viewpoint matching on small NORB's stereo photographs."""

from pathlib import Path

from larp_ros.config.base import LarpError
from larp_ros.data.norb import read_toys, select_toys
from larp_ros.data.preprocessing import Image
from larp_ros.tasks.viewpoints import Viewpoint, ViewpointTask


class Norb(ViewpointTask):
    """Each episode samples one of the `toys` from the dataset directory `data`.

    `lamp` fixes the lighting index, which is otherwise random. `lighting` adds the moves that
    change it, and `obstacles` blocks a checkerboard of viewpoints.
    """

    def __init__(
        self,
        data: str | Path = "",
        toys: str = "car",
        lighting: bool = False,
        obstacles: bool = False,
        lamp: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not data:
            raise LarpError(
                "the small NORB directory is not set: pass --data DIR to train, "
                "--set sim.data=DIR to run, or data=DIR in Python"
            )
        self.render_mode = render_mode
        data_directory = Path(data).expanduser().absolute()
        self._images = read_toys(data_directory, select_toys(data_directory, toys))
        super().__init__(self._images.shape[4:], lighting, obstacles, lamp)

    def render_viewpoint(self, viewpoint: Viewpoint) -> Image:
        return self._episode_images[viewpoint].copy()

    def _sample_object(self) -> None:
        self._episode_images = self._images[self.np_random.integers(len(self._images))]
