"""Trains on a plain MJCF model of the lab arm, and scores it on that rig among distractors.

The model has the arm's bodies and servos on a bare floor, in a color of its own, under the rig's
nominal camera. It is scored with no real data, and after fine-tuning on two minutes.
"""

import argparse
import json
from itertools import product
from pathlib import Path

from bench.harness import measure_command
from bench.lab.episodes import EPISODE_COUNT
from bench.lab.external import create_rig, import_scorer
from bench.lab.offline import score_model
from bench.results import save_results

RECORDING_SECONDS = 120
PLAIN_SCENE = """<mujoco>
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <light pos="0 -0.4 1.3" dir="0 0.4 -1.3"/>
    <camera pos="{camera}" mode="targetbody" target="focus"/>
    <body name="focus" pos="{focus}"/>
    <geom type="plane" size="2 2 1" rgba="0.8 0.8 0.8 1"/>
    {bodies}
  </worldbody>
  <actuator>{actuators}</actuator>
</mujoco>
"""
TASK = {
    "simulator": {"mjcf": "arm.xml", "tolerance": {"sites": {"tip": 0.02}}},
    "training": {"image_size": 80},
}
"""The fingers are under one pixel wide at the default size."""


def write_task(directory: Path) -> Path:
    rig = import_scorer().RIGS["arm"]
    actuators = [
        f'{actuator} ctrlrange="{low} {high}"/>'
        for actuator, low, high in zip(rig.actuators.split("/>"), rig.low, rig.high, strict=False)
    ]
    scene = PLAIN_SCENE.format(
        camera=" ".join(map(str, rig.camera_position)),
        focus=" ".join(map(str, rig.focus)),
        bodies=rig.bodies.format(main="0.9 0.5 0.1"),
        actuators="".join(actuators),
    )
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "arm.xml").write_text(scene)
    (directory / "arm.yaml").write_text(json.dumps(TASK))
    return directory / "arm.yaml"


def train_once(directory: Path, *arguments: object) -> dict[str, float]:
    """Run `larp train` for `directory`/model unless it exists. Returns that training's cost."""
    cost_path = directory / "training.json"
    if not cost_path.exists():
        cost = measure_command("train", *arguments, "--out", directory / "model")
        cost_path.write_text(json.dumps({key: round(value) for key, value in cost.items()}))
    return json.loads(cost_path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--look-seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--training-seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--episodes", type=int, default=EPISODE_COUNT)
    arguments = parser.parse_args()
    root = arguments.directory.absolute()
    for seed, look_seed in product(arguments.training_seeds, arguments.look_seeds):
        simulated = root / f"seed{seed}"
        recording = root / f"look{look_seed}"
        tuned = recording / f"seed{seed}"
        row: dict[str, object] = {
            "training": train_once(simulated, write_task(root), "--seed", seed)
        }
        row["no real data"] = score_model("arm", look_seed, simulated, arguments.episodes, False)
        if not (recording / "bag" / "metadata.yaml").exists():
            rig = create_rig("arm", look_seed, has_distractors=True)
            import_scorer().record_bag(rig, recording, RECORDING_SECONDS)
        options = ["--data", recording / "bag", "--model", simulated / "model"]
        row["fine-tuning"] = train_once(tuned, recording / "rig.yaml", *options)
        row["fine-tuned"] = score_model("arm", look_seed, tuned, arguments.episodes, False)
        name = f"arm{look_seed}/seed{seed}"
        print(name, row, flush=True)
        save_results("lab_sim2real", {name: row}, merge=True)


if __name__ == "__main__":
    main()
