"""The report of the sim2real experiment."""

import textwrap
from typing import Any

import numpy as np

from larp_ros.experiments.controllers import CEILING, CONTROLLERS
from larp_ros.experiments.domain_shifts import FINE_TUNED_CASE, ShiftCase
from larp_ros.experiments.report import (
    Estimate,
    Section,
    create_plot,
    estimate_mean,
    estimate_success_rate,
)
from larp_ros.experiments.runner import JobResult
from larp_ros.experiments.sim2real_jobs import CHANGE_SECONDS, RECORDING_SECONDS

MIN_SUCCESS_PERCENT = 90
"""The report gives a remedy for each case with a lower success rate."""
MAX_ESTIMATE_ERROR = 0.1
COLUMNS = (*CONTROLLERS, CEILING)

Results = dict[tuple[str, str], list[JobResult]]
"""By case label and controller, with one result per model."""


def create_sections(
    cases: dict[str, ShiftCase],
    results: Results,
    change_errors: dict[str, list[float]],
    fine_tuning_summaries: list[str],
    training_costs: list[dict[str, Any]],
) -> list[Section]:
    labels = [*cases, FINE_TUNED_CASE]
    sections = [
        _create_remedy_section(cases, results),
        _create_success_section(labels, results),
        _create_return_section(labels, results),
        Section(
            "Fine-tuning",
            f"Each model is fine-tuned on {RECORDING_SECONDS} s of exploration under all gaps, in "
            "one appearance of its own, with a goal image from that camera.",
            [{"Model": index, "Result": text} for index, text in enumerate(fine_tuning_summaries)],
        ),
    ]
    if change_errors:
        sections.append(_create_change_section(change_errors))
    if training_costs:
        sections.append(Section("Training", "Each ran on one thread.", training_costs))
    return sections


def _pool(results: Results, label: str, controller: str, key: str) -> list[Any]:
    return [value for result in results.get((label, controller), []) for value in result[key]]


def _estimate_rate(results: Results, label: str, controller: str) -> Estimate:
    return estimate_success_rate(_pool(results, label, controller, "successes"))


def _create_remedy_section(cases: dict[str, ShiftCase], results: Results) -> Section:
    rows = []
    for label, case in cases.items():
        auto, told, ceiling = (
            _estimate_rate(results, label, each) for each in ("auto", "told", CEILING)
        )
        if auto.mean >= MIN_SUCCESS_PERCENT:
            continue
        if told.mean >= MIN_SUCCESS_PERCENT and case.task_options:
            remedy = "Override the properties with their true values."
        elif ceiling.count and ceiling.mean <= auto.mean:
            remedy = "The classical controller fails too, so change the mechanism or the goal."
        else:
            remedy = case.remedy
        rows.append({"Gap": label, "Success with auto": auto, "Change": remedy})
    text = (
        f"The auto controller reaches {MIN_SUCCESS_PERCENT}% success in "
        f"{len(cases) - len(rows)} of {len(cases)} cases."
    )
    return Section("What to change", text, rows)


def _create_success_section(labels: list[str], results: Results) -> Section:
    rows: list[dict[str, Any]] = [{"Gap": label} for label in labels]
    figure, axes = create_plot((10, 0.5 * len(labels) + 1))
    for index, controller in enumerate(COLUMNS):
        rates = [_estimate_rate(results, label, controller) for label in labels]
        for row, rate in zip(rows, rates, strict=True):
            row[controller] = rate
        axes.errorbar(
            [rate.mean if rate.count else np.nan for rate in rates],
            np.arange(len(labels)) + 0.15 * (index - 2),
            xerr=np.abs([[rate.mean - rate.low, rate.high - rate.mean] for rate in rates]).T,
            fmt="o",
            label=controller,
            markersize=4,
            elinewidth=0.6,
        )
    clips = {}
    for row, label in zip(rows, labels, strict=True):
        models = results[label, "auto"]
        row["auto, by model"] = ", ".join(
            f"{sum(each['successes'])}/{len(each['successes'])}" for each in models
        )
        if models[0]["clip"]:
            clips[label] = models[0]["clip"]
    axes.set(xlabel="success (%)", ylim=(len(labels) - 0.5, -0.5))
    # Labels contain user-defined units, which must not be parsed as mathtext.
    wrapped_labels = [textwrap.fill(label, 42) for label in labels]
    axes.set_yticks(range(len(labels)), wrapped_labels, parse_math=False)
    figure.legend(loc="outside upper center", ncols=len(COLUMNS))
    text = (
        "All controllers run the same seeds, and the cells with wide intervals only the first few. "
        "Parentheses and error bars give 95% confidence intervals. Nominal uses the default "
        "property values, told uses the true values, and auto estimates them. Randomised has the "
        "same encoder, and its other networks were trained without labels. Classical is LQR with "
        "sampling MPC, and knows the true state and plant; it needs a MuJoCo model with a goal "
        "pose. The clips show auto."
    )
    return Section("Success", text, rows, [figure], clips)


def _create_return_section(labels: list[str], results: Results) -> Section:
    rows = []
    for label in labels:
        auto_returns = _pool(results, label, "auto", "returns")
        row: dict[str, object] = {"Gap": label, "auto": estimate_mean(auto_returns)}
        for controller in (each for each in COLUMNS if each != "auto"):
            pairs = zip(_pool(results, label, controller, "returns"), auto_returns, strict=False)
            row[f"{controller} less auto"] = estimate_mean([own - auto for own, auto in pairs])
        estimates = results[label, "auto"][0]["estimates"]
        row["Delay (ms)"] = round(1000 * estimates["delay"])
        row["Motor gain"] = round(estimates["motor_gain"], 2)
        row["Dead band"] = round(estimates["dead_band"], 2)
        rows.append(row)
    text = (
        "Differences are paired by seed. The delay, the gain and the dead band are those that auto "
        "used at the end of its first episode."
    )
    return Section("Returns", text, rows)


def _create_change_section(change_errors: dict[str, list[float]]) -> Section:
    rows = [
        {
            "Property": name,
            "Within 10%": estimate_success_rate([error <= MAX_ESTIMATE_ERROR for error in errors]),
            "Median error (%)": round(100 * float(np.median(errors)), 1),
        }
        for name, errors in change_errors.items()
    ]
    text = (
        f"The property jumps by at least a quarter of its range, and its estimate is read "
        f"{CHANGE_SECONDS:g} s later. The planner's exploration noise keeps the mechanism moving."
    )
    return Section("Unannounced changes", text, rows)
