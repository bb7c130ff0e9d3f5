import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from larp_ros.data.state import (
    INVERSE_SLOPE,
    Actuator,
    create_motion_state,
    get_motion_state_sizes,
    pack,
    unpack_motion_state,
)


@given(latent_size=st.integers(1, 6), history=st.integers(2, 4))
def test_motion_state_unpacks_to_its_named_parts(model, latent_size, history):
    training = model.metadata.training.replace_fields(history=history)
    metadata = model.metadata.replace_fields(latent_size=latent_size, training=training)
    latents = np.arange(history * latent_size).reshape(history, -1) ** 2.0
    deltas = np.diff(latents, axis=0)
    vector = create_motion_state(latents[-1], deltas, np.array([-1.0]))
    state = unpack_motion_state(vector, metadata)
    assert state.latent.tolist() == latents[-1].tolist()
    assert state.deltas[:latent_size].tolist() == deltas[-1].tolist()
    assert state.previous_action.tolist() == [-1]
    assert tuple(map(len, state)) == get_motion_state_sizes(metadata)
    assert np.array_equal(pack(state), vector)


@given(st.floats(-2, 2), st.floats(0.5, 1.5), st.floats(-0.5, 0.5), st.floats(0, 0.5))
def test_actuator_inverse_is_exact_except_near_zero(action, gain, offset, dead_band):
    actuator = Actuator(gain, np.array([offset]), np.array([dead_band]))
    error = abs(actuator.to_action(actuator.to_command(np.array([action])))[0] - action)
    margin = gain * dead_band / INVERSE_SLOPE
    assert error <= 1e-9 + (margin if abs(action - offset) < margin else 0)
