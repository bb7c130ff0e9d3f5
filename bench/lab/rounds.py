"""Records one round of on-policy data, fine-tunes on all the data, and scores the result.

DIRECTORY/furuta7/seed1 must hold a model from bench.lab.offline. `Agent` stands in for
`larp record --model`, with the same exploration noise, so the round need not run in real time.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from bench.harness import measure_command
from bench.lab.episodes import EPISODE_COUNT
from bench.lab.external import RIG_NAMES, create_rig, import_scorer
from bench.lab.offline import score_model
from bench.results import save_results
from larp_ros.agent import Agent
from larp_ros.config.planning import COLLECTION_NOISE
from larp_ros.data.signals import Floats

ROUND_SECONDS = 300


def record_round(rig_name: str, look_seed: int, model: Path, directory: Path) -> None:
    rig = create_rig(rig_name, look_seed, has_distractors=True)
    agent = Agent.load(model, noise=COLLECTION_NOISE)
    render = rig.render

    def generate_commands() -> Iterator[Floats]:
        while True:
            image = render()
            rig.render = image.copy  # The bag gets the frame that the agent saw.
            yield agent.act(image)

    rig.generate_commands = generate_commands
    import_scorer().record_bag(rig, directory, ROUND_SECONDS)
    rig.renderer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("rig", choices=RIG_NAMES)
    parser.add_argument("--look-seed", type=int, default=0)
    parser.add_argument("--training-seed", type=int, default=0)
    arguments = parser.parse_args()
    rig_name, look_seed, seed = arguments.rig, arguments.look_seed, arguments.training_seed
    name = f"{rig_name}{look_seed}/seed{seed}"
    first = arguments.directory.absolute() / name
    directory = first / "round"
    if not (directory / "bag" / "metadata.yaml").exists():
        record_round(rig_name, look_seed, first / "model", directory)
    options = ["--data", first.parent / "bag", directory / "bag", "--model", first / "model"]
    options += ["--out", directory / "model", "--seed", str(seed)]
    training = measure_command("train", directory / "rig.yaml", *options)
    row = score_model(rig_name, look_seed, directory, EPISODE_COUNT, is_relit=False)
    row["training"] = {key: round(value) for key, value in training.items()}
    row["command"] = (
        f"python -m bench.lab.rounds DIRECTORY {rig_name} --look-seed {look_seed} "
        f"--training-seed {seed}"
    )
    print(name, row, flush=True)
    save_results("lab_offline", {f"{name}-round": row}, merge=True)


if __name__ == "__main__":
    main()
