import numpy as np
import pytest

from larp_ros.control.anomaly import AnomalyDetector
from larp_ros.control.history import History
from larp_ros.control.parameter_estimator import ParameterEstimator
from larp_ros.data.observation import Observation


@pytest.mark.parametrize(
    ("mass", "motor_gain", "is_anomalous"), [(0.05, 1, False), (1.5, 1, False), (0.2, -1, True)]
)
def test_motion_is_anomalous_only_if_no_trained_mass_explains_it(
    env, model, mass, motor_gain, is_anomalous
):
    env.unwrapped.set_properties(mass=mass)
    history = History(model)
    detector = AnomalyDetector(model)
    estimator = ParameterEstimator(model)
    image, _ = env.reset(seed=0)
    rng = np.random.default_rng(0)
    faults = []
    for step in range(120):
        latent, anomaly_score, cues, _ = model.encode_observation(Observation.from_images(image))
        history.add_observation(step / 20, latent, estimator.values)
        estimator.update(history, cues, is_driving=True)
        motion_fault = detector.check_motion(history, estimator.values, is_driving=True)
        faults.append(detector.check_image(anomaly_score) or motion_fault)
        command = rng.uniform(-2, 2, 1)
        history.commands.add(step / 20, command)
        image, *_ = env.step(motor_gain * command)
    assert any(faults) == is_anomalous
