"""Evaluates a model trained in simulation on logs of a physical pendulum."""

from contextlib import closing
from pathlib import Path

import numpy as np

from larp_ros.config.base import LarpError, check_size
from larp_ros.config.rig import load_rig
from larp_ros.control.history import History
from larp_ros.control.parameter_estimator import ParameterEstimator
from larp_ros.data.observation import Observation
from larp_ros.data.preprocessing import Image
from larp_ros.data.signals import Floats, average_held_signal
from larp_ros.experiments.models import RigConfig, create_training_config, run_training_job
from larp_ros.experiments.pendulum_evaluation import PENDULUM_ENV_ID
from larp_ros.experiments.report import Section, create_panels
from larp_ros.experiments.runner import ExperimentRunner, Job, JobResult
from larp_ros.export.runtime import RuntimeModel
from larp_ros.tasks.factory import make_task

TITLE = "Predicting a real pendulum"
COLUMNS = ("time", "position", "velocity", "torque")
PREDICTORS = ("Model, auto", "Model, told the fit", "Fitted physics", "Constant velocity")
PREDICTION_TIME = 0.5
"""Prediction horizon, in seconds."""
MAX_TORQUE = 4.5
"""Torque limit in training, in N m."""
MIN_MASS = 0.5
"""In kg. Without a speed limit, a lighter rod would rotate half a turn between two frames."""
FITTED_PROPERTIES = {"mass": 0.95, "length": 0.77, "friction": 0.17}
"""Fitted to DFKI's logs, in kg, m and N m."""
FITTED_INERTIA = 0.19
"""Fitted to DFKI's logs, in kg m^2."""
FITTED_GRAVITY_TORQUE = 3.69
"""Gravity torque on the horizontal rod, fitted to DFKI's logs, in N m."""
INTEGRATION_STEP = 0.001
"""Time step of the fitted equation of motion, in seconds."""
REFERENCE_ANGLE_COUNT = 1440
"""Evenly spaced angles in the lookup table that converts a latent to an angle."""
MAX_BYTES = 2**26
"""Maximum size of a log file."""
MIN_DURATION = 2 * PREDICTION_TIME
"""Minimum duration of a log, in seconds."""
MAX_DURATION = 600
"""Maximum duration of a log, in seconds."""


def read_log(path: Path) -> Floats:
    """Read a CSV log as the `COLUMNS`, shape (4, sample_count). Position 0 is hanging down."""
    check_size(path, MAX_BYTES, "a log")
    try:
        table = np.genfromtxt(path, delimiter=",", names=True, encoding="utf-8-sig")
        log = np.array([table[name] for name in COLUMNS])
    except (ValueError, IndexError) as error:
        raise LarpError(f"{path} must have the columns {', '.join(COLUMNS)}: {error}") from None
    if log.ndim < 2 or log.shape[1] < 2:
        raise LarpError(f"{path} must have at least 2 data rows, got {log[0].size}")
    if not np.isfinite(log).all():
        row = np.isfinite(log).all(axis=0).argmin() + 1
        raise LarpError(f"{path} must contain only finite numbers; check data row {row}")
    is_increasing = np.diff(log[0]) > 0
    if not is_increasing.all():
        row = is_increasing.argmin() + 2
        raise LarpError(f"{path} must have strictly increasing times; check data row {row}")
    duration = np.ptp(log[0])
    if not MIN_DURATION <= duration <= MAX_DURATION:
        raise LarpError(
            f"{path} must last {MIN_DURATION:g} to {MAX_DURATION} s, got {duration:g} s"
        )
    return log


def predict_with_fitted_physics(log: Floats, start_times: Floats) -> Floats:
    """Integrate the fitted equation of motion from the logged state at each of `start_times`.

    Returns:
        The angles after `PREDICTION_TIME`, in radians.
    """
    times, logged_angles, logged_velocities, logged_torques = log
    angles = np.interp(start_times, times, logged_angles)
    velocities = np.interp(start_times, times, logged_velocities)
    for elapsed in np.arange(0, PREDICTION_TIME - INTEGRATION_STEP / 2, INTEGRATION_STEP):
        torques = np.interp(start_times + elapsed, times, logged_torques)
        torques -= FITTED_PROPERTIES["friction"] * np.sign(velocities)
        torques -= FITTED_GRAVITY_TORQUE * np.sin(angles)
        velocities += INTEGRATION_STEP * torques / FITTED_INERTIA
        angles += INTEGRATION_STEP * velocities
    return angles


def _render_angles(angles: Floats) -> list[Image]:
    """Render the fitted pendulum at each angle, in radians from hanging down."""
    with closing(make_task(PENDULUM_ENV_ID, length=FITTED_PROPERTIES["length"])) as task:
        return [task.reset(options={"state": [angle - np.pi, 0]})[0] for angle in angles]


def replay_log(models_directory: Path, model: str, log_path: str) -> JobResult:
    """Job: predict the angle `PREDICTION_TIME` ahead from each control step of a log.

    Each prediction uses the past images, and the past and future torques.

    Returns:
        `times`; the absolute `errors` in radians, shape (len(PREDICTORS), len(times)); and the
        final `estimates` of each property, as mean and standard deviation.
    """
    log = read_log(Path(log_path))
    log_times, log_angles, log_velocities, log_torques = log
    runtime = RuntimeModel(models_directory / model)
    metadata = runtime.metadata
    horizon = round(PREDICTION_TIME * metadata.rate)
    times = np.arange(log_times[0], log_times[-1], metadata.period)
    start_times = times[:-horizon]
    angles = np.interp(times, log_times, log_angles)
    torques = average_held_signal(log_times, log_torques[:, None], times, metadata.period)
    images = _render_angles(angles)
    reference_angles = np.linspace(0, 2 * np.pi, REFERENCE_ANGLE_COUNT, endpoint=False)
    reference_images = _render_angles(reference_angles)
    reference_latents = np.array([runtime.encode_image(image) for image in reference_images])

    def look_up_angle(state: Floats) -> float:
        """Return the reference angle with the nearest latent. Used only for scoring."""
        distances = np.linalg.norm(reference_latents - state[: metadata.latent_size], axis=1)
        return float(reference_angles[distances.argmin()])

    history = History(runtime)
    estimator = ParameterEstimator(runtime)
    fitted_parameters = [FITTED_PROPERTIES[name] for name in metadata.properties]
    model_predictions = []
    for step, time in enumerate(start_times):
        encoded = runtime.encode_observation(Observation.from_images(images[step]))
        history.add_observation(time, encoded.latent, estimator.values)
        estimator.update(history, encoded.cues, is_driving=True)
        parameters = np.array([estimator.values, fitted_parameters])
        state = history.predict_state(time, parameters[0])
        actions = torques[step : step + horizon, None].repeat(len(parameters), axis=1)
        final_states = runtime.predict_states(state, actions, parameters)[-1]
        model_predictions.append([look_up_angle(final_state) for final_state in final_states])
        history.commands.add(time, torques[step])

    velocities = np.interp(start_times, log_times, log_velocities)
    predictions = np.array(
        [
            *np.transpose(model_predictions),
            predict_with_fitted_physics(log, start_times),
            angles[:-horizon] + PREDICTION_TIME * velocities,
        ]
    )
    errors = predictions - angles[horizon:]
    estimates = np.c_[estimator.values, estimator.deviations].tolist()
    return {
        "times": start_times.tolist(),
        "errors": np.abs((errors + np.pi) % (2 * np.pi) - np.pi).tolist(),
        "estimates": dict(zip(metadata.properties, estimates, strict=True)),
    }


def run_experiment(runner: ExperimentRunner) -> list[Section]:
    directory = runner.settings.data
    paths = sorted(directory.glob("*.csv")) if directory else []
    if not paths:
        raise LarpError(
            f"--data must be a directory of CSV logs with the columns {', '.join(COLUMNS)}"
        )
    for path in paths:  # Reject an invalid log before training starts.
        read_log(path)
    config = _create_config(runner.settings.effort)
    (model,) = runner.map("the model", run_training_job, [{"config": config}])
    jobs: list[Job] = [
        {"model": model["model"], "log_path": str(path.absolute())} for path in paths
    ]
    names = [path.name for path in paths]
    results = dict(zip(names, runner.map("logs", replay_log, jobs), strict=True))
    return [_create_error_section(results), _create_estimate_section(results)]


def _create_config(budget_scale: float) -> RigConfig:
    # Prediction needs no reward model, value function or decoder.
    config = create_training_config(
        load_rig("pendulum"), budget_scale, reward_steps=1, value_steps=1, picture_steps=1
    )
    config["simulator"]["options"] = {"real": True, "torque": MAX_TORQUE}
    config["command"] |= {"low": [-MAX_TORQUE], "high": [MAX_TORQUE]}
    config["properties"]["mass"]["low"] = MIN_MASS
    return config


def _create_error_section(results: dict[str, JobResult]) -> Section:
    errors = {name: np.array(result["errors"]) for name, result in results.items()}
    figure, panels = create_panels(len(results), 1, (9, 2.8))
    for axes, (name, result) in zip(panels[:, 0], results.items(), strict=True):
        axes.semilogy(result["times"], errors[name].T + 1e-4, label=PREDICTORS)
        axes.set(xlabel="time (s)", ylabel="error (rad)")
        axes.set_title(name, parse_math=False)
    panels[0, 0].legend(fontsize="small", ncols=2)
    errors["All"] = np.hstack(list(errors.values()))
    rows = []
    for name, log_errors in errors.items():
        mean_errors = log_errors.mean(axis=1).round(3).tolist()
        rows.append({"Log": name} | dict(zip(PREDICTORS, mean_errors, strict=True)))
    return Section(
        "Error half a second ahead",
        "Mean absolute error in radians, over one prediction from each control step. The logged "
        "angles are rendered as images for a model that was trained in simulation, with torques up "
        f"to {MAX_TORQUE} N m and no speed limit. Both baselines start from the logged angle and "
        "velocity, and the physics baseline was fitted to these same logs.",
        rows,
        [figure],
    )


def _create_estimate_section(results: dict[str, JobResult]) -> Section:
    rows = []
    for log_name, result in results.items():
        row: dict[str, object] = {"Log": log_name}
        for name, (mean, deviation) in result["estimates"].items():
            row[name] = f"{mean:.2f} +- {deviation:.2f}"
        rows.append(row)
    rows.append({"Log": "The fit", **FITTED_PROPERTIES})
    return Section(
        "What auto estimates",
        "Property estimates at the end of each log, with one standard deviation. The length is "
        "regressed from the rendered image.",
        rows,
    )
