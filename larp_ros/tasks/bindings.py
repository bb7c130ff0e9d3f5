"""Bindings from a property to a numeric attribute or MuJoCo field of a user's simulator."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from larp_ros.config.base import LarpError, get_choice
from larp_ros.config.simulator import Binding
from larp_ros.tasks.rendering import find_element, mujoco

BINDABLE_FIELDS = {
    "body": ("mass", "length"),
    "joint": ("frictionloss", "damping", "stiffness", "armature"),
    "geom": ("friction",),
}
"""The fields of each MuJoCo element type. The first is the default."""
ROD_TYPES = (int(mujoco.mjtGeom.mjGEOM_CAPSULE), int(mujoco.mjtGeom.mjGEOM_CYLINDER))
MIN_PARALLEL_COSINE = 0.95


def create_property_setter(simulator: Any, binding: Binding) -> Callable[[float], None]:
    """Return a function that writes to an attribute of `simulator`, or to its MuJoCo `model`."""
    ((element_type, name),) = binding.targets.items()
    if element_type == "attribute":
        numeric_attributes = {
            key: value
            for key, value in vars(simulator).items()
            if isinstance(value, Real) and not key.startswith("_")
        }
        get_choice(numeric_attributes, name, "attribute")
        return partial(setattr, simulator, name)
    model = getattr(simulator, "model", None)
    if not isinstance(model, mujoco.MjModel):
        raise LarpError(
            f"cannot bind to {element_type} '{name}': the simulator has no MuJoCo model. Bind the "
            "property to an attribute"
        )
    element = find_element(model, element_type, name)
    fields = BINDABLE_FIELDS[element_type]
    field = binding.field or fields[0]
    get_choice(dict.fromkeys(fields), field, f"field of a {element_type}")
    if field == "length":
        return _create_length_setter(model, element)
    values = getattr(element, field)
    if field == "mass" and not values[0] > 0:
        raise LarpError(f"the body '{name}' has no mass to change; give it a geom or an inertial")

    def set_value(value: float) -> None:
        if field == "mass":  # The geometry is unchanged, so inertia scales with density.
            element.inertia *= value / values[0]
        if field == "friction":  # Only the first coefficient, which is sliding friction.
            values[0] = value
        else:
            values[:] = value
        mujoco.mj_setConst(model, mujoco.MjData(model))

    return set_value


def _create_length_setter(model: mujoco.MjModel, body: Any) -> Callable[[float], None]:
    """Stretch `body` along the line from its origin to its only child's. Its mass stays."""
    child_ids = np.flatnonzero(model.body_parentid[1:] == body.id) + 1
    if len(child_ids) != 1 or not model.body_pos[child_ids].any():
        raise LarpError(
            f"the length of the body '{body.name}' is the distance to its child body, so it needs "
            "exactly one child, with a pos that is not zero"
        )
    end = model.body_pos[child_ids[0]]
    axis = end / np.linalg.norm(end)

    def is_parallel(quaternion: Any) -> Any:
        """For each axis of the frame of `quaternion`."""
        matrix = np.zeros(9)
        mujoco.mju_quat2Mat(matrix, quaternion)
        return np.abs(axis @ matrix.reshape(3, 3)) > MIN_PARALLEL_COSINE

    def set_length(value: float) -> None:
        factor = value / np.linalg.norm(end)
        stretch = np.eye(3) + (factor - 1) * np.outer(axis, axis)
        geom_ids = np.flatnonzero(model.geom_bodyid == body.id)
        model.geom_pos[geom_ids] @= stretch
        model.site_pos[model.site_bodyid == body.id] @= stretch
        body.ipos = body.ipos @ stretch
        end[:] = end @ stretch
        body.inertia[~is_parallel(body.iquat)] *= factor**2
        for geom in map(model.geom, geom_ids):
            if geom.type[0] in ROD_TYPES and is_parallel(geom.quat)[2]:
                geom.size[1] *= factor
            elif geom.type[0] == mujoco.mjtGeom.mjGEOM_BOX:
                geom.size[is_parallel(geom.quat)] *= factor
        mujoco.mj_setConst(model, mujoco.MjData(model))

    return set_length
