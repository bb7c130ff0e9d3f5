import numpy as np
import torch

from larp_ros.experiments.probes import collect_probe_data
from larp_ros.tasks.factory import make_rig_task
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import collect_dataset
from larp_ros.training.keypoint_selection import find_keypoints
from larp_ros.training.reference_embedding import encode_in_batches
from larp_ros.training.trainer import Trainer, ignore_progress
from rigs import load_task_rig


def test_keypoints_track_the_ball_and_the_goal_without_labels(tmp_path):
    torch.manual_seed(0)
    rig = load_task_rig("push", frames=3000, episode=10)
    dataset = collect_dataset(rig, 0, ignore_progress)
    encoder, _ = find_keypoints(rig, dataset, Trainer(CheckpointManager(tmp_path / "model", "")))
    probes = collect_probe_data(make_rig_task(rig), rig.properties, dataset.view, 200)
    latents = encode_in_batches(encoder, torch.from_numpy(probes.frames)).numpy()
    assert latents.shape[1] == 6
    for name in ("ball_x", "ball_y", "goal_x", "goal_y"):
        assert (
            max(abs(np.corrcoef(each, probes.ground_truth[name])[0, 1]) for each in latents.T)
            > 0.95
        )
