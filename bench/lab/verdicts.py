"""Compares the verdict of `larp evaluate` with the measured success of good and bad models.

DIRECTORY is that of bench.lab.offline. Each model is evaluated on a new recording of its rig.
"""

import argparse
import json
import shutil
from itertools import product
from pathlib import Path

import yaml

from bench.harness import run_larp
from bench.lab.episodes import EPISODE_COUNT
from bench.lab.external import RIG_NAMES, create_rig, import_scorer
from bench.lab.offline import record_bag, score_model, train_model
from bench.results import save_results
from larp_ros.config.rig import load_rig

HELD_OUT_SECONDS = 90
HELD_OUT_SEED_OFFSET = 50
HANDICAPS = {"few-updates": (None, 20), "little-data": (35, 5)}
"""The seconds of training data, unless it is all, and the divisor of every update count."""
STEP_KEYS = ("joint_steps", "dynamics_steps", "value_steps", "picture_steps")
OTHER_SCENE = "other-scene"
"""The model of the next look seed."""
VARIANTS = ("seed1", "seed2", *HANDICAPS, OTHER_SCENE)


def record_other_bag(rig_name: str, look_seed: int, path: Path, seconds: int, offset: int) -> None:
    """With other commands and distractors than run_rig.py's bag."""
    if (path / "bag" / "metadata.yaml").exists():
        return
    rig = create_rig(rig_name, look_seed, has_distractors=True)
    reset = rig.reset
    rig.reset = lambda seed: reset(seed + offset)
    import_scorer().record_bag(rig, path, seconds)
    rig.renderer.close()


def prepare_model(root: Path, rig_name: str, look_seed: int, variant: str) -> Path:
    """Returns the directory in which model/ is, unless training refused the data."""
    directory = root / f"{rig_name}{look_seed}"
    if variant == OTHER_SCENE:
        return prepare_model(root, rig_name, look_seed + 1, "seed1")
    record_bag(rig_name, look_seed, directory)
    if variant not in HANDICAPS:
        train_model(directory / variant, int(variant.removeprefix("seed")))
        return directory / variant
    seconds, divisor = HANDICAPS[variant]
    if not (directory / variant).exists():
        if seconds:
            record_other_bag(rig_name, look_seed, directory / variant, seconds, 0)
        else:
            (directory / variant).mkdir()
            (directory / variant / "bag").symlink_to("../bag")
            shutil.copy(directory / "goal.png", directory / variant)
        defaults = load_rig(directory / "rig.yaml").training
        counts = {key: getattr(defaults, key) // divisor for key in STEP_KEYS}
        content = yaml.safe_load((directory / "rig.yaml").read_text()) | {"training": counts}
        (directory / variant / "rig.yaml").write_text(yaml.safe_dump(content))
    train_model(directory / variant / "seed1", 1)
    return directory / variant / "seed1"


def compare_verdict(root: Path, rig_name: str, look_seed: int, variant: str) -> dict[str, object]:
    directory = prepare_model(root, rig_name, look_seed, variant)
    if not (directory / "model").exists():
        return {"verdict": "training saved no model"}
    held_out = root / f"{rig_name}{look_seed}" / "held-out"
    record_other_bag(rig_name, look_seed, held_out, HELD_OUT_SECONDS, HELD_OUT_SEED_OFFSET)
    score_path = held_out / f"{variant}.json"
    if not score_path.exists():
        score = score_model(rig_name, look_seed, directory, EPISODE_COUNT, is_relit=False)
        score_path.write_text(json.dumps(score))
    run_larp(
        "evaluate", directory / "model", "--data", held_out / "bag", "--out", held_out / variant
    )
    report = json.loads((held_out / variant / "results.json").read_text())
    return {
        "success_rate": json.loads(score_path.read_text())["success_rate"],
        "verdict": report["verdict"],
        "checks": {
            row["Check"]: f"{row['Verdict']}: {row['Result']}"
            for row in report["tables"]["Verdict"]
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rigs", nargs="+", choices=RIG_NAMES, default=RIG_NAMES)
    parser.add_argument("--look-seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    arguments = parser.parse_args()
    for rig_name, look_seed, variant in product(
        arguments.rigs, arguments.look_seeds, arguments.variants
    ):
        name = f"{rig_name}{look_seed}/{variant}"
        row = compare_verdict(arguments.directory.absolute(), rig_name, look_seed, variant)
        print(name, row, flush=True)
        save_results("lab_verdicts", {name: row}, merge=True)


if __name__ == "__main__":
    main()
