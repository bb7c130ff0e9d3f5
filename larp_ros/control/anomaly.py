"""Detects images and motion that are outside the model's training distribution."""

import math
import statistics
from collections import deque
from itertools import islice

import numpy as np

from larp_ros.control.history import History
from larp_ros.data.signals import Floats
from larp_ros.data.state import create_motion_state
from larp_ros.export.runtime import RuntimeModel

PREDICTION_HORIZON = 3
"""Control steps of each prediction. Over one step, noise would mask a failed motor."""
WINDOW_DURATION = 1.5
"""Seconds over which the median anomaly score and prediction error are taken."""
MIN_WINDOW_LENGTH = 6
"""Minimum control steps in that window, for low control rates."""
DRIFT_TOLERANCE_FACTOR = 2.5
"""Tolerated prediction error, as a multiple of the model's multi-step error in training."""
ERROR_TOLERANCE_OFFSET = 0.02
"""Latent distance that is tolerated in addition."""
FAULTY_MOTOR_GAINS = (0, -1, -4)
"""A motor that is off or reversed. A noisy encoder would hide either within the tolerance."""
FAULT_ERROR_FACTOR = 1.5
FAULT_ERROR_OFFSET = 0.3
"""Such a gain must cut the error by that factor, and by this much of the multi-step error."""
MIN_FAULT_ACTION = 0.25
"""Of the greatest action. A smaller one may be lost in a dead band."""
BLANK_IMAGE_COUNT = 2
"""Consecutive blank images that stop control."""
BLANK_IMAGE = "the image is blank: the lens is covered, or the exposure is wrong"


class AnomalyDetector:
    def __init__(self, model: RuntimeModel) -> None:
        self._model = model
        metadata = model.metadata
        self._history_length = metadata.training.history
        drift = metadata.metrics["rollout_error"]
        self._error_tolerance = DRIFT_TOLERANCE_FACTOR * drift + ERROR_TOLERANCE_OFFSET
        self._fault_margin = FAULT_ERROR_OFFSET * drift
        tests_motor = metadata.randomization and not metadata.command.is_positional
        self._gains = np.array([1, *(FAULTY_MOTOR_GAINS if tests_motor else ())])
        self._max_actions = np.abs([metadata.command.low, metadata.command.high]).max(axis=0)
        window_length = max(round(WINDOW_DURATION * metadata.rate), MIN_WINDOW_LENGTH)
        self._anomaly_scores: deque[float] = deque(maxlen=window_length)
        self._excess_errors: deque[Floats] = deque(maxlen=window_length)
        """Per control step, the prediction error less each limit on it."""

    def check_image(self, anomaly_score: float) -> str:
        """Return the reason to stop control, or "". Call once per control step.

        `anomaly_score` is above 1 for an out-of-distribution image, and infinite for a blank one.
        """
        self._anomaly_scores.append(anomaly_score)
        if all(map(math.isinf, islice(reversed(self._anomaly_scores), BLANK_IMAGE_COUNT))):
            return BLANK_IMAGE
        if not statistics.median(self._anomaly_scores) <= 1:
            return (
                "the image is not what the model predicts for any pose: the lens is covered, "
                "the camera has moved, or the mechanism is occluded"
            )
        return ""

    def check_motion(self, history: History, estimates: Floats, is_driving: bool) -> str:
        """Return the reason to stop control, or "". Call once per control step.

        Motion is checked only while `is_driving`, since a person may move the rig at other times.
        It is predicted with the properties' `estimates`, so a wrong override causes no fault.
        """
        if not is_driving:
            self._excess_errors.clear()
        elif window := history.get_window(self._history_length - 1 + PREDICTION_HORIZON):
            self._excess_errors.append(self._compute_excess_errors(*window, estimates))
        is_window_full = len(self._excess_errors) == self._excess_errors.maxlen
        if is_window_full and (np.median(self._excess_errors, axis=0) > 0).any():
            return (
                "the motion is not what the model predicts, for any trained property value: the "
                "mechanism is blocked or changed, a motor is off, the delay is wrong, or the "
                "camera has moved"
            )
        return ""

    def _compute_excess_errors(self, latents: Floats, actions: Floats, estimates: Floats) -> Floats:
        start = self._history_length - 1
        deltas = np.diff(latents[: start + 1], axis=0)
        state = create_motion_state(latents[start], deltas, actions[start - 1])
        context = np.pad(estimates, (0, self._model.metadata.context_size - len(estimates)))
        scaled_actions = actions[start:, None] * self._gains[:, None]
        final_states = self._model.predict_states(state, scaled_actions, context)[-1]
        error, *others = np.linalg.norm(final_states[:, : latents.shape[1]] - latents[-1], axis=1)
        # The prediction error grows with acceleration, so the tolerance does too.
        accelerations = np.linalg.norm(np.diff(latents[start - 1 :], 2, axis=0), axis=1)
        tolerance = self._error_tolerance + accelerations.sum()
        is_strong = (
            np.abs(actions[start:]).mean(axis=0) > MIN_FAULT_ACTION * self._max_actions
        ).any()
        limits = [FAULT_ERROR_FACTOR * other + self._fault_margin for other in others]
        return error - np.array(
            [tolerance, *(limit if is_strong else tolerance for limit in limits)]
        )
