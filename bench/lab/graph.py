"""Scores `larp run` on a lab rig, through the ROS graph in real time.

DIRECTORY holds rig.yaml, goal.png and model/. The episodes and success rule are run_rig.py's. For
`--type joint_trajectory`, rig.yaml needs `command.joints`.
"""

import argparse
import math
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool

from bench.harness import RosTestHarness
from bench.lab.episodes import EPISODE_COUNT, compute_final_error, summarize_errors
from bench.lab.external import RIG_NAMES, LabRig, create_rig, import_scorer
from bench.lab.node import MESSAGE_CLASSES, LabRigNode
from bench.lab.wrist import WRIST_TOPIC
from bench.results import save_results
from bench.rig_operator import Operator
from larp_ros.config.command import DEFAULT_TRAVERSE_SECONDS
from larp_ros.config.rig import load_rig
from larp_ros.control.gate import Mode

COMMAND_IDLE_DURATION = 0.5
"""Time without a command after which the gate's stop sequence has ended, in s."""
RESET_DURATION = DEFAULT_TRAVERSE_SECONDS
"""Pause after a reset, in s. The gate's rate limit then allows any initial pose."""


class LabOperator(Operator):
    """Reuses the gate client of `Operator`, whose constructor would create a mock rig."""

    def __init__(
        self, harness: RosTestHarness, rig: LabRig, message_class: Any, has_wrist_camera: bool
    ) -> None:
        self.harness = harness
        self.commands = harness.subscribe(message_class, import_scorer().COMMAND_TOPIC)
        self.arrivals = harness.subscribe(Bool, "/arrived")
        self.diagnostics = harness.subscribe(DiagnosticArray, "/diagnostics")
        self._rig = rig
        self.node = LabRigNode(rig, harness.node.context, message_class, has_wrist_camera)
        harness.node.executor.add_node(self.node)

    def run_episode(self, episode_index: int, goal_directory: Path) -> dict[str, Any]:
        """A refused goal or a refusal to arm gives an infinite error."""
        harness, node = self.harness, self.node
        self.stop()
        harness.sleep(COMMAND_IDLE_DURATION)
        harness.wait_until(
            lambda: not self.commands.get_since(time.monotonic() - COMMAND_IDLE_DURATION)
        )
        node.reset_episode(episode_index)
        items = []
        for name, image in (images := node.render_goal()).items():
            path = goal_directory / f"{name}{episode_index}.png"
            cv2.imwrite(str(path), image[..., ::-1])
            items.append(f"{name}={path}" if len(images) > 1 else str(path))
        result = harness.set_parameter("/encoder", "goal", ",".join(items))
        if not result.successful:
            return {"error": math.inf, "goal_refusal": result.reason}
        harness.sleep(RESET_DURATION)
        try:
            self.arm()
        except TimeoutError:
            return {"error": math.inf, "arming_refusal": self.get_arming_blocker()}
        node.start_episode()
        start_time = time.monotonic()
        harness.wait_until(lambda: not node.is_running, math.inf)
        # A stop is latched, so an episode has at most one, and the last diagnostic reports it.
        diagnostic = self.get_diagnostic()
        return {
            "error": compute_final_error(self._rig, node.step_errors),
            "is_arrival_correct": self.arrivals[-1].data
            == (node.step_errors[-1] < self._rig.tolerance),
            "gate_stop": None if diagnostic.startswith(Mode.ARMED) else diagnostic,
            "max_command_step": round(node.max_command_step, 4),
            "missed_commands": node.missed_command_count,
            "seconds": round(time.monotonic() - start_time, 2),
        }


def evaluate_graph(
    rig: LabRig, directory: Path, episode_count: int, type_name: str
) -> dict[str, object]:
    rows = []
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        RosTestHarness(Path(temporary_directory), quiet=True) as harness,
    ):
        has_wrist_camera = WRIST_TOPIC in load_rig(directory / "rig.yaml").camera_topics
        operator = LabOperator(harness, rig, MESSAGE_CLASSES[type_name], has_wrist_camera)
        process = operator.start_run(directory)
        harness.wait_until(lambda: operator.get_diagnostic() or process.poll() is not None)
        for episode_index in range(episode_count):
            if process.poll() is not None:
                raise RuntimeError(f"`larp run` exited with status {process.returncode}")
            rows.append(operator.run_episode(episode_index, Path(temporary_directory)))
            print(episode_index, rows[-1], flush=True)
    rig.renderer.close()
    summary = {
        **summarize_errors(rig, [row["error"] for row in rows]),
        "refused_goals": sum("goal_refusal" in row for row in rows),
        "correct_arrivals": sum(row.get("is_arrival_correct", False) for row in rows),
        "gate_stops": [row["gate_stop"] for row in rows if row.get("gate_stop")],
        "max_command_step": max(row.get("max_command_step", 0) for row in rows),
    }
    print(summary)
    return {**summary, "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rig", choices=RIG_NAMES)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--look-seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=EPISODE_COUNT)
    parser.add_argument("--type", choices=MESSAGE_CLASSES, default="float_array")
    parser.add_argument("--clean", action="store_true", help="disable the distractors")
    arguments = parser.parse_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    rig = create_rig(arguments.rig, arguments.look_seed, has_distractors=not arguments.clean)
    results = evaluate_graph(rig, arguments.directory, arguments.episodes, arguments.type)
    results["command"] = (
        f"python -m bench.lab.graph {arguments.rig} DIRECTORY --look-seed {arguments.look_seed} "
        f"--episodes {arguments.episodes} --type {arguments.type}{' --clean' * arguments.clean}"
    )
    name = f"{arguments.rig}{arguments.look_seed}{'-clean' * arguments.clean}"
    save_results("lab_graph", {name: results}, merge=True)


if __name__ == "__main__":
    main()
