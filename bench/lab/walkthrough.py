"""Runs the guide's five commands on a lab rig with distractors, through ROS in real time.

They are init, doctor, record, train and run. A step whose output is in DIRECTORY is skipped.
"""

import argparse
import math
import os
import tempfile
from pathlib import Path

from bench.harness import RosTestHarness, measure_command
from bench.lab.episodes import EPISODE_COUNT
from bench.lab.external import create_rig
from bench.lab.graph import LabOperator, evaluate_graph
from bench.lab.node import MESSAGE_CLASSES
from bench.results import save_results

TYPES = {"arm": "joint_trajectory", "rover": "twist_stamped"}
RECORDING_SECONDS = 600


def record_rig(arguments: argparse.Namespace, rig_path: Path, bag_path: Path) -> None:
    rig = create_rig(arguments.rig, arguments.look_seed, has_distractors=True)
    with (
        tempfile.TemporaryDirectory() as log_directory,
        RosTestHarness(Path(log_directory)) as harness,
    ):

        def run_command(*words: object) -> None:
            process = harness.start_larp(*words)
            harness.wait_until(lambda: process.poll() is not None, math.inf)
            if process.returncode:
                raise RuntimeError(f"`larp {words[0]}` exited with status {process.returncode}")

        node = LabOperator(
            harness, rig, MESSAGE_CLASSES[TYPES[arguments.rig]], arguments.wrist
        ).node
        run_command("init", rig_path)
        rig_path.write_text(rig_path.read_text().replace("observe: false", "observe: true"))
        run_command("doctor", rig_path, "--save-goal")
        node.is_free_running = True
        run_command("record", rig_path, "--out", bag_path, "--arm", "--seconds", RECORDING_SECONDS)
    rig.renderer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rig", choices=TYPES)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--look-seed", type=int, default=0)
    parser.add_argument("--episodes", type=int, default=EPISODE_COUNT, help="0 only trains")
    parser.add_argument("--wrist", action="store_true", help="give the arm a wrist camera too")
    arguments = parser.parse_args()
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    directory = arguments.directory.absolute()
    rig_path, bag_path, model_path = (directory / name for name in ("rig.yaml", "bag", "model"))
    if not bag_path.exists():
        record_rig(arguments, rig_path, bag_path)
    if not model_path.exists():
        print(measure_command("train", rig_path, "--data", bag_path, "--out", model_path))
    if not arguments.episodes:
        return
    rig = create_rig(arguments.rig, arguments.look_seed, has_distractors=True)
    results = evaluate_graph(rig, directory, arguments.episodes, TYPES[arguments.rig])
    results["command"] = (
        f"python -m bench.lab.walkthrough {arguments.rig} DIRECTORY --look-seed "
        f"{arguments.look_seed} --episodes {arguments.episodes}{' --wrist' * arguments.wrist}"
    )
    name = f"{arguments.rig}{arguments.look_seed}{'-wrist' * arguments.wrist}"
    save_results("lab_walkthrough", {name: results}, merge=True)


if __name__ == "__main__":
    main()
