"""MuJoCo's import, scene loading and headless rendering."""

import importlib
import os
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from larp_ros.config.base import ASSETS, LarpError, get_choice


@contextmanager
def _report_opengl_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # PyOpenGL fails in a different way for each missing library.
        raise LarpError(
            f"MuJoCo cannot render with MUJOCO_GL={os.environ['MUJOCO_GL']} ({error}). For egl: "
            "sudo apt install libegl1 libgl1 libgl1-mesa-dri. "
            "For osmesa: sudo apt install libosmesa6."
        ) from error


with _report_opengl_errors():
    import mujoco

    # mujoco.Renderer would use GLFW, which needs a display, if the caller imported MuJoCo first.
    _backend = importlib.import_module(f"mujoco.{os.environ['MUJOCO_GL']}")

__all__ = ["Camera", "configure_fast_rendering", "find_element", "load_scene", "mujoco"]

IMAGE_SIZE = 64
"""Width and height, in pixels, at which a third-party scene is rendered."""
SPARE_GEOM_COUNT = 1000
"""Capacity of a rendered scene beyond the model's geoms, sites and tendon segments."""


def load_scene(name: str | Path) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """Load an MJCF file, given its name in `sim/` or its absolute path."""
    path = ASSETS / "sim" / name
    if not path.is_file():
        siblings = ", ".join(sorted(file.name for file in path.parent.glob("*.xml")))
        raise LarpError(f"{path} is not a file; its directory has {siblings or 'no XML file'}")
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise LarpError(f"MuJoCo cannot load {path}: {error}") from None
    return model, mujoco.MjData(model)


def find_element(model: mujoco.MjModel, element_type: str, name: str | None) -> Any:
    """Return a body, joint, geom, site, camera or key. `name` may be None if there is only one."""
    count = getattr(
        model, {"joint": "njnt", "camera": "ncam"}.get(element_type, f"n{element_type}")
    )
    elements = [getattr(model, element_type)(index) for index in range(count)]
    if name is None and count == 1:
        return elements[0]
    elements_by_name = {element.name: element for element in elements if element.name}
    if name is None:
        names = ", ".join(elements_by_name) or "none"
        raise LarpError(f"specify which {element_type} to use; the model has {names}")
    return get_choice(elements_by_name, name, element_type.replace("key", "keyframe"))


def configure_fast_rendering(model: mujoco.MjModel, image_size: int = IMAGE_SIZE) -> None:
    """Set a third-party scene's image size, and disable the effects that are slow without a GPU."""
    quality = model.vis.quality
    model.vis.global_.offwidth = image_size
    model.vis.global_.offheight = image_size
    quality.shadowsize = 0
    quality.numslices = 12
    quality.numstacks = 6
    quality.numquads = 1
    model.mat_reflectance[:] = 0


class Camera:
    """Renders a scene's named camera at the size of its offscreen buffer."""

    def __init__(self, model: mujoco.MjModel, name: str | None) -> None:
        camera_id = find_element(model, "camera", name).id
        width = model.vis.global_.offwidth
        height = model.vis.global_.offheight
        self.shape = (height, width, 3)
        self._model = model
        with _report_opengl_errors():
            self._gl = _backend.GLContext(width, height)
            self._gl.make_current()
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self.scene = mujoco.MjvScene(
            model, maxgeom=SPARE_GEOM_COUNT + model.ngeom + model.nsite + 2 * model.nwrap
        )
        self._default_flags = self.scene.flags.copy()
        self._options = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._camera.fixedcamid = camera_id
        # A context freed while another is current would delete the other's buffers.
        self.close = weakref.finalize(self, _free_context, self._gl, self._context)

    def capture(self, data: mujoco.MjData) -> NDArray[np.uint8]:
        """Render `data` as an RGB image of shape (height, width, 3)."""
        self.update_scene(self._model, data)
        return self.draw_scene({})

    def update_scene(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Fill `scene`. `model` is the camera's own, or a copy of it."""
        mujoco.mj_fwdKinematics(model, data)  # Bodies, cameras, lights, flexes and tendons.
        categories = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._camera, categories, self.scene
        )

    def draw_scene(self, flags: Mapping[str, bool]) -> NDArray[np.uint8]:
        """Render `scene`. `flags` holds the `mjtRndFlag` values that differ from the default."""
        self.scene.flags = self._default_flags
        for name, value in flags.items():
            self.scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{name}")] = value
        image = np.empty(self.shape, np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(self._viewport, self.scene, self._context)
        mujoco.mjr_readPixels(image, None, self._viewport, self._context)
        return image[::-1].copy()


def _free_context(gl: Any, context: mujoco.MjrContext) -> None:
    with gl.as_current():
        context.free()
    gl.free()
