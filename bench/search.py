"""Best-first search with batched network calls, against one network call per node.

python -m bench.search [NORB_DIRECTORY MODEL ...]

Each MODEL was trained on the small NORB dataset in NORB_DIRECTORY.
"""

import sys
import time
from pathlib import Path

import numpy as np

from bench.results import report_results
from larp_ros.agent import Agent
from larp_ros.data.signals import Floats
from larp_ros.export.runtime import RuntimeModel
from larp_ros.planners.base import Rollout
from larp_ros.planners.best_first import BestFirst
from larp_ros.tasks.factory import make_task

SEARCH_COUNT = 200
"""Timed searches per planner, each from a different initial state."""


class UnbatchedModel(RuntimeModel):
    """A model that evaluates each sample of a rollout in a separate network call."""

    def rollout(
        self, state: Floats, actions: Floats, context: Floats, quantized: bool = False
    ) -> Rollout:
        rollouts = []
        for index, node_state in enumerate(state):
            rollouts.append(super().rollout(node_state, actions[:, [index]], context))
        states, costs, values = zip(*rollouts, strict=True)
        return Rollout(np.hstack(states), np.hstack(costs), np.hstack(values))


def compare_search_times(model_name: str, env_id: str, **options: str) -> dict[str, float]:
    """Return each planner's median search time. They alternate, to run under the same load."""
    model = RuntimeModel(model_name)
    metadata = model.metadata
    task = make_task(env_id, **options)
    agent = Agent(model, metadata.planning)
    planners = [
        BestFirst(model, metadata.planning, metadata.command),
        BestFirst(UnbatchedModel(model_name), metadata.planning, metadata.command),
    ]
    times_ms = np.zeros((SEARCH_COUNT, len(planners)))
    equal_plan_count = 0
    for seed in range(SEARCH_COUNT):
        image, info = task.reset(seed=seed)
        agent.reset()
        agent.set_goal(info["goal"])
        agent.act(image)
        state = agent.estimator.estimate_state(0)
        context = agent.estimator.context
        plans = []
        for index, planner in enumerate(planners):
            start_time = time.perf_counter()
            plans.append(planner.plan(state, context))
            times_ms[seed, index] = 1000 * (time.perf_counter() - start_time)
        equal_plan_count += np.array_equal(*plans)  # type: ignore[arg-type]
    batched_ms, unbatched_ms = np.median(times_ms, axis=0).round(2).tolist()
    return {
        "batched_ms": batched_ms,
        "node_by_node_ms": unbatched_ms,
        "ratio": round(unbatched_ms / batched_ms, 1),
        "same_plans": equal_plan_count,
    }


def main(norb_directory: str = "", *norb_models: str) -> None:
    results: dict[str, object] = {}
    results["turntable"] = compare_search_times("turntable", "larp/Turntable-v0")
    for model in norb_models:
        results[Path(model).name] = compare_search_times(model, "larp/Norb-v0", data=norb_directory)
    report_results("search", results)


if __name__ == "__main__":
    main(*sys.argv[1:])
