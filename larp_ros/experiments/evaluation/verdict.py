"""The checks behind the verdict, and the whole report."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from larp_ros.config.validation import MAX_ERROR_RATIO
from larp_ros.data.state import compute_goal_distance
from larp_ros.experiments.evaluation import pictures, prediction
from larp_ros.experiments.evaluation.closed_loop import simulate_episodes
from larp_ros.experiments.evaluation.data import EvaluationData
from larp_ros.experiments.report import Section
from larp_ros.training.delay import estimate_delay
from larp_ros.training.validation import FILTERED_HORIZON

MAX_ANOMALY_FRACTION = 0.2
MAX_DELAY_PERIODS = {"effort": 1, "velocity": 1, "position": 2}
"""Between the model's delay and the recording's. A servo's own lag blurs the estimate."""
PRECISION_SECONDS = 0.2
MAX_SHORT_TERM_ERROR = 0.18
"""Over that time, in standard deviations of the recorded poses."""
MAX_GOAL_DISTANCE = 0.6
"""Of the nearest frame. It is in standard deviations of the recorded poses."""
MIN_SIMULATED_SUCCESS = 0.5


class Check(NamedTuple):
    name: str
    result: str
    is_passed: bool
    remedy: str


def decide_verdict(data: EvaluationData, errors: dict[str, Tensor]) -> tuple[str, Section]:
    """Returns "pass" or "fail", and the section that explains it. `errors` are the latent's."""
    checks = list(_run_checks(data, errors))
    remedy = next((check.remedy for check in checks if not check.is_passed), "")
    verdict = "fail" if remedy else "pass"
    next_step = remedy or (
        "Run it disarmed and watch its plans, then arm it with a hand on the hardware stop. A pass "
        "cannot show an error of the model that only control would meet."
    )
    rows = [
        {
            "Check": check.name,
            "Result": check.result,
            "Verdict": "pass" if check.is_passed else "fail",
        }
        for check in checks
    ]
    return verdict, Section("Verdict", f"{verdict.capitalize()}. {next_step}", rows)


def summarize_verdict(data: EvaluationData) -> str:
    """The verdict, each failed check and the next step, with no report."""
    errors = prediction.compute_errors(prediction.predict_sequences(data), data.step_latents)
    _, section = decide_verdict(data, errors)
    failures = [row for row in section.rows if row["Verdict"] == "fail"]
    return " ".join([section.text, *(f"{row['Check']}: {row['Result']}." for row in failures)])


def evaluate_model(data: EvaluationData) -> tuple[str, list[Section]]:
    """Returns "pass" or "fail", and the report's sections. The first explains the verdict."""
    predictions = prediction.predict_sequences(data)
    errors = prediction.compute_errors(predictions, data.step_latents)
    verdict, verdict_section = decide_verdict(data, errors)
    period = data.metadata.period
    text = "Each prediction is open loop, from the recorded commands."
    sections = [
        verdict_section,
        prediction.create_error_section("Latent error", text, "latent units", errors, period),
    ]
    if joint_errors := prediction.compute_joint_errors(data, predictions):
        text = "A regression maps each latent to the joint states. Its own error is included."
        sections.append(
            prediction.create_error_section(
                "Joint error", text, "joint units", joint_errors, period
            )
        )
    sections.append(pictures.create_frame_section(data, predictions))
    sections.append(pictures.create_attention_section(data))
    return verdict, sections


def _run_checks(data: EvaluationData, errors: dict[str, Tensor]) -> Iterator[Check]:
    """In the order in which to fix them."""
    metadata = data.metadata
    anomaly_fraction = 1 - float((data.anomaly_scores <= 1).float().mean())
    yield Check(
        "Images",
        f"{anomaly_fraction:.0%} are unlike the training images",
        anomaly_fraction <= MAX_ANOMALY_FRACTION,
        "The camera or the scene has changed. Restore it, or record and train again.",
    )
    interface = metadata.command.interface
    delay = estimate_delay(data.dataset.episodes, data.frame_latents, interface)
    yield Check(
        "Delay",
        f"{1000 * delay.seconds:.0f} ms measured, and {1000 * metadata.delay:.0f} ms in the model",
        abs(delay.seconds - metadata.delay) * metadata.rate <= MAX_DELAY_PERIODS[interface],
        f"The timing has changed. Run with --set dynamics.delay={delay.seconds}, or train again.",
    )
    baselines = {name: float(values[FILTERED_HORIZON - 1]) for name, values in errors.items()}
    error = baselines.pop(prediction.MODEL)
    yield Check(
        "Prediction",
        metadata.validation_failure
        or f"error {error:.3g} after {FILTERED_HORIZON} periods, against "
        f"{min(baselines.values()):.3g} for the best baseline",
        error < MAX_ERROR_RATIO * min(baselines.values()) and not metadata.validation_failure,
        "Record more motion over the whole range of the motors, and train again.",
    )
    step_count = max(round(PRECISION_SECONDS * metadata.rate), 1)
    error = float(errors[prediction.MODEL][step_count - 1])
    yield Check(
        "Precision",
        f"error {error:.3g} after {step_count} period(s); the limit is {MAX_SHORT_TERM_ERROR}",
        error <= MAX_SHORT_TERM_ERROR,
        "The latent is too noisy to hold a goal. Show the mechanism larger or in better light, "
        "record more, or raise training.joint_steps.",
    )
    if metadata.goal_latent:
        yield from _check_goal(data)


def _check_goal(data: EvaluationData) -> Iterator[Check]:
    metadata = data.metadata
    latents = data.frame_latents.numpy()
    goal_latent = np.array(metadata.goal_latent)
    distance = min(compute_goal_distance(each, goal_latent) for each in latents)
    yield Check(
        "Goal coverage",
        f"the nearest frame is {distance:.2f} from the goal; the limit is {MAX_GOAL_DISTANCE}",
        distance <= MAX_GOAL_DISTANCE,
        "The goal is outside this recording's poses. Record motion through it, and train on that.",
    )
    outcomes = simulate_episodes(data)
    yield Check(
        "Control in the model",
        f"{sum(outcomes)} of {len(outcomes)} simulated episodes reach the goal and hold it",
        sum(outcomes) >= MIN_SIMULATED_SUCCESS * len(outcomes),
        "The planner misses the goal even in the model. Check that the motors can hold that pose, "
        "then raise training.value_steps or train with another --seed.",
    )
