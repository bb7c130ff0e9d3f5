import pytest
import torch

from larp_ros.config.rig import load_rig
from larp_ros.data.part_dataset import MOMENT_COUNT
from larp_ros.training.collection import collect_dataset
from larp_ros.training.pose_embedding import fit_pose_embedding
from larp_ros.training.trainer import ignore_progress


@pytest.mark.parametrize("name", ["pendulum", "crane"])
def test_embedding_has_two_uncorrelated_dimensions(name):
    """A revolving joint takes two, and so does a slide with a limited hinge."""
    rig = load_rig(name)
    rig = rig.replace_fields(training=rig.training.replace_fields(frames=1500, episode=10))
    dataset = collect_dataset(rig, 0, ignore_progress, renders_parts=True)
    moments = torch.from_numpy(dataset.parts.canonical_moments)
    is_valid = moments[..., -1].bool().all(dim=1)
    embeddings = fit_pose_embedding(rig, dataset, moments[..., :MOMENT_COUNT].flatten(1), is_valid)
    torch.testing.assert_close(embeddings.T.cov(), torch.eye(2), atol=0.02, rtol=0)
