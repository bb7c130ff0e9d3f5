"""The device that the optimizer runs on. Everything else, control included, stays on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn

from larp_ros.config.base import get_choice

CPU = torch.device("cpu")


def select_device(name: str) -> torch.device:
    """`auto` is the first CUDA GPU, if torch finds one."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    devices = {"auto": gpus[0] if gpus else "cpu", "cpu": "cpu"}
    if gpus:
        devices |= {"cuda": gpus[0]} | {gpu: gpu for gpu in gpus}
    return torch.device(get_choice(devices, name, "device"))


@contextmanager
def on_device(loss: nn.Module, device: torch.device) -> Iterator[None]:
    """Within the context, the networks and data of `loss` and each new tensor are on `device`."""
    _move_tensors(loss, device)
    try:
        # A default device costs a Python call for every operation.
        with nullcontext() if device == CPU else device:
            yield
    finally:
        _move_tensors(loss, CPU)


def _move_tensors(root: object, device: torch.device) -> None:
    """Also moves plain tensor attributes, and those of any sampler that `root` holds."""
    owners = list(root.to(device).modules()) if isinstance(root, nn.Module) else [root]
    for owner in owners:
        for name, value in vars(owner).items():
            if isinstance(value, Tensor):
                setattr(owner, name, value.to(device))
            elif type(value).__module__.startswith("larp_ros.training"):
                _move_tensors(value, device)
