"""Scores a classical controller with the true state on each lab rig, as an upper bound."""

import argparse
from itertools import islice

from bench.lab.controllers import CONTROLLERS
from bench.lab.episodes import (
    EPISODE_COUNT,
    compute_final_error,
    get_step_count,
    reset_episode,
    summarize_errors,
)
from bench.lab.external import RIG_NAMES, create_rig
from bench.results import report_results


def evaluate_oracle(rig_name: str, episode_count: int) -> dict[str, float]:
    rig = create_rig(rig_name)
    rig.render = lambda: None  # `sample_goal` renders an image, which no controller reads.
    final_errors = []
    for episode_index in range(episode_count):
        goal = reset_episode(rig, episode_index)
        step_errors = []
        for command in islice(CONTROLLERS[rig_name](rig, goal.configuration), get_step_count(rig)):
            rig.step(command)
            step_errors.append(rig.get_error(goal.position))
        final_errors.append(compute_final_error(rig, step_errors))
    return summarize_errors(rig, final_errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=EPISODE_COUNT)
    episode_count = parser.parse_args().episodes
    results: dict[str, object] = {
        "command": f"python -m bench.lab.oracle --episodes {episode_count}"
    }
    results |= {name: evaluate_oracle(name, episode_count) for name in RIG_NAMES}
    report_results("lab_oracle", results)


if __name__ == "__main__":
    main()
