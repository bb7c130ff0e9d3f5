import numpy as np
import pytest

from larp_ros.config.base import LarpError
from larp_ros.config.rig import load_rig
from larp_ros.data.freezing import FreezeCheck

REAL_RIG = load_rig("pendulum").replace_fields(simulator=None)


def create_noisy_image(seed):
    return np.random.default_rng(seed).integers(100, 104, (24, 32, 3), np.uint8)


def test_repeated_image_is_a_freeze_only_for_a_noisy_sensor():
    check_noiseless = FreezeCheck(REAL_RIG)
    check_noisy = FreezeCheck(REAL_RIG)
    for seed in range(30):
        assert check_noiseless(create_noisy_image(0)) == (seed == 0)
        assert check_noisy(create_noisy_image(seed))
    for _ in range(2):
        with pytest.raises(LarpError, match="frozen"):
            check_noisy(create_noisy_image(29))


def test_noisy_frame_that_is_published_twice_is_dropped():
    check_freeze = FreezeCheck(REAL_RIG)
    dropped_indices = []
    for index in range(40):
        try:
            check_freeze(create_noisy_image(index // 2))
        except LarpError:
            dropped_indices.append(index)
    assert dropped_indices == list(range(13, 40, 2))
