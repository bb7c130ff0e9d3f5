"""CI has no GPU, so a simulated second device detects tensors that are on the wrong one."""

from contextlib import closing

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from larp_ros.config.base import LarpError
from larp_ros.training import pipeline
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.collection import Collector
from larp_ros.training.device import on_device, select_device
from larp_ros.training.stages import representation
from larp_ros.training.trainer import Trainer
from rigs import load_task_rig

SECOND_DEVICE = torch.device("meta")
INDEXING_OPERATIONS = (
    torch.ops.aten.index.Tensor,
    torch.ops.aten.index_put_.default,
    torch.ops.aten.copy_.default,
)


class DeviceTensor(torch.Tensor):
    """Reports the second device, and stores its values on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, values.stride(), dtype=values.dtype, device=SECOND_DEVICE
        )
        tensor.cpu_values = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise AssertionError("a tensor was left on the second device")


class TwoDeviceMode(TorchDispatchMode):
    """CUDA's rule: only a scalar, an index or the source of a copy may be on the CPU."""

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords = dict(keywords or {})
        tensors = [t for t in tree_leaves((arguments, keywords)) if isinstance(t, torch.Tensor)]
        is_on_device = any(isinstance(tensor, DeviceTensor) for tensor in tensors)
        if operation in INDEXING_OPERATIONS:
            assert isinstance(arguments[0], DeviceTensor) or not is_on_device
        elif is_on_device:
            assert all(isinstance(t, DeviceTensor) or not t.dim() for t in tensors), operation
        if keywords.get("device"):
            is_on_device = keywords["device"] == SECOND_DEVICE
            keywords["device"] = torch.device("cpu")
        arguments, keywords = tree_map_only(
            DeviceTensor, lambda tensor: tensor.cpu_values, (arguments, keywords)
        )
        result = operation(*arguments, **keywords)
        return tree_map_only(torch.Tensor, DeviceTensor, result) if is_on_device else result


def test_auto_selects_a_gpu_only_if_there_is_one():
    assert select_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")
    with pytest.raises(LarpError, match=r"unknown device 'gpu'.* auto, cpu"):
        select_device("gpu")


@pytest.mark.parametrize(
    ("task", "encoder"),
    [
        ("pendulum", "cnn"),
        ("pendulum", "default"),
        ("pendulum", "parts"),
        ("pendulum-cue", "vae"),
        ("push", "keypoints"),
        ("push-t", "shapes"),
        ("pendulum", "pca"),
        ("turntable", "default"),
        ("turntable", "sphering"),
        ("turntable", "contrastive"),
        ("turntable", "decoder"),
    ],
)
def test_each_loss_runs_on_a_second_device(task, encoder, tmp_path, monkeypatch):
    values = []

    def evaluate_once(_, loss, step_count):
        with (
            TwoDeviceMode(),
            on_device(loss, SECOND_DEVICE),
            torch.no_grad(),
            monkeypatch.context() as patch,
        ):
            # This one factory bypasses the dispatcher, and would lose its values.
            patch.setattr(
                torch, "tensor", lambda data: DeviceTensor(torch.from_numpy(np.float32(data)))
            )
            values.append(loss.compute_loss().cpu_values)
        assert all(tensor.device.type == "cpu" for tensor in loss.state_dict().values())

    # The model stays untrained, so it is neither checked nor exported.
    monkeypatch.setattr(Trainer, "fit", evaluate_once)
    monkeypatch.setattr(pipeline, "export_model", lambda *_: {})
    monkeypatch.setattr(representation, "check_latents", lambda *_: {})
    rig = load_task_rig(task, frames=640, rounds=1, image_size=32, representation=encoder)
    if (task, encoder) == ("pendulum", "default"):
        # An untrained detector has no controllable feature, so the size is given.
        changes = {
            "latent_size": 2,
            "predictor": "scaled_mlp",
            "cost": "goal_metric",
            "episode": 80,
        }
        rig = rig.replace_fields(training=rig.training.replace_fields(**changes))
    directory = tmp_path / "model"
    job = pipeline.TrainingJob(rig, directory, 0, CheckpointManager(directory, ""))
    with closing(Collector(rig, 0, encoder == "parts")) as collector:
        pipeline.train_model(job, collector.collect(640, None), collector.collect)
    assert len(values) >= 2
    assert all(value.isfinite() for value in values)
