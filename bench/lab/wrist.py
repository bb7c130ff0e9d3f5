"""A second camera for the lab arm, on its last link."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from bench.lab.external import LabRig
from larp_ros.data.signals import Floats

WRIST_TOPIC = "/wrist/image_raw/compressed"
TILT = 1.2
"""From the link's axis towards the table, in rad. Some poses still show only a black sky."""
NOISE_STD = 2.5


def render_wrist(rig: LabRig, configuration: Floats) -> NDArray[np.uint8]:
    """The image with the joints at `configuration`, and the rig's current distractors."""
    data = mujoco.MjData(rig.model)
    data.qpos[:] = configuration
    data.mocap_pos[:] = rig.data.mocap_pos
    mujoco.mj_forward(rig.model, data)
    rig.renderer.update_scene(data, "camera")
    tip = data.site("tip")
    axes = tip.xmat.reshape(3, 3)
    for camera in rig.renderer.scene.camera:
        camera.pos = tip.xpos
        camera.forward = axes @ (0, -np.sin(TILT), np.cos(TILT))
        camera.up = axes @ (0, np.cos(TILT), np.sin(TILT))
    image = rig.renderer.render()
    noisy = np.random.default_rng().normal(rig.gain * image, NOISE_STD)
    return noisy.clip(0, 255).astype(np.uint8)
