import numpy as np

from larp_ros.control.camera_health import CameraHealth

STAMPS = 1 + np.arange(200) / 30


def diagnose_stream(stamps):
    health = CameraHealth(rate=20)
    for stamp in stamps:
        health.add_frame(stamp, stamp)
    return health.get_diagnostic(stamps[-1], reliable=False)


def test_jitter_is_not_reported():
    assert not diagnose_stream(STAMPS + np.random.default_rng(0).uniform(0, 0.008, 200))


def test_two_isolated_gaps_are_not_reported():
    assert not diagnose_stream(1 + np.delete(np.arange(74), [5, 6, 7, 8, 9, 14, 15, 16]) / 20)


def test_frame_loss_is_reported():
    assert "25% of frames are lost" in diagnose_stream(STAMPS[np.arange(200) % 4 != 1])


def test_low_frame_rate_is_reported():
    assert "15.0 frames a second" in diagnose_stream(STAMPS[::2])
