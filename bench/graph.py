"""Returns of the real-time ROS graph and of `Agent`, from the same initial states."""

import os
import re
import subprocess
from statistics import mean, median

from bench.harness import LARP_COMMAND
from bench.results import report_results
from larp_ros.agent import Agent
from larp_ros.experiments.episodes import run_episodes
from larp_ros.experiments.pendulum_evaluation import MASSES, PENDULUM_ENV_ID

EPISODE_COUNT = 6
"""Episodes per mass."""
CONTROL_PERIOD = 0.05
"""Control period of the pendulum, in s."""
MEDIAN_MASS = 0.675
"""Mass in the cases with added delay, in kg."""


def run_graph(settings: dict[str, object]) -> str:
    """Return the output of `larp run pendulum`, with a `--set` for each of `settings`."""
    command = [*LARP_COMMAND, "run", "pendulum", "--episodes", str(EPISODE_COUNT)]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    return subprocess.check_output(command, text=True)


def compare_returns(
    delay_steps: int, masses: tuple[float, ...], is_compensated: bool = True
) -> dict[str, object]:
    """Run both with commands delayed by `delay_steps` periods. The graph's latency adds to that.

    `Agent` always compensates for the delay. The graph does so only if `is_compensated`.
    """
    delay = delay_steps * CONTROL_PERIOD
    graph_returns = []
    agent_returns = []
    latencies_ms = []
    upright_count = 0
    for index, mass in enumerate(masses):
        seeds = range(index * EPISODE_COUNT, (index + 1) * EPISODE_COUNT)
        output = run_graph(
            {
                "mass": mass,
                "sim.seed": seeds[0],
                "sim.delay": delay,
                "dynamics.delay": delay if is_compensated else "auto",
            }
        )
        graph_returns += [float(text) for text in re.findall(r"Seed \d+: return (\S+)", output)]
        latencies_ms += [float(text) for text in re.findall(r"median (\S+) ms", output)]
        upright_count += output.count("ended at the goal")
        agent = Agent.load("pendulum", delay)
        agent.set_property("mass", mass)
        scores = run_episodes(agent, PENDULUM_ENV_ID, {"mass": mass}, seeds, delay_steps)
        agent_returns += [score.episode_return for score in scores]
    return {
        "episodes": len(graph_returns),
        "graph": round(mean(graph_returns), 1),
        "agent": round(mean(agent_returns), 1),
        "ratio": round(mean(graph_returns) / mean(agent_returns), 3),
        "upright": upright_count,
        "latency_ms": median(latencies_ms),
    }


def main() -> None:
    os.environ.setdefault("ROS_DOMAIN_ID", "77")
    results: dict[str, object] = {
        "no added delay": compare_returns(0, MASSES),
        "100 ms, told": compare_returns(2, (MEDIAN_MASS,)),
        "100 ms, not told": compare_returns(2, (MEDIAN_MASS,), is_compensated=False),
    }
    report_results("graph", results)


if __name__ == "__main__":
    main()
