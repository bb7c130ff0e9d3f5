"""The one optimization loop, and the interface of the losses that it minimizes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn
from torch.optim.lr_scheduler import ChainedScheduler, CosineAnnealingLR, LinearLR

from larp_ros.config.base import LarpError
from larp_ros.training.checkpoints import CheckpointManager
from larp_ros.training.device import CPU, on_device

WARMUP_STEPS = 50
ADAM_BETAS = (0.9, 0.99)
RMSPROP_DECAY = 0.9
"""Of the mean squared gradient, as in Keras."""
MAX_GRADIENT_NORM = 1.0
MAX_PRECONDITIONER_SIZE = 256

type ProgressFactory = Callable[[str, int], Callable[[int], None]]
"""Starts a progress bar with a title and a total, and returns the function that advances it."""


def ignore_progress(count: int) -> None:
    pass


def create_silent_progress(title: str, total: int) -> Callable[[int], None]:
    return ignore_progress


class Loss(nn.Module, ABC):
    """A loss that samples its own batches, from torch's global generator."""

    title: str
    """Names its progress bar and its checkpoint, so it is unique within a recipe."""
    learning_rate: float
    weight_decay = 0.0
    optimizer: Literal["adam", "rmsprop", "soap"] = "adam"
    """A SOAP update costs more than one of Adam, and a small network needs far fewer."""

    @abstractmethod
    def get_trainable_parameters(self) -> Iterable[nn.Parameter]: ...

    @abstractmethod
    def compute_loss(self) -> Tensor: ...


@torch.no_grad()
def update_target(target: nn.Module, source: nn.Module, rate: float) -> None:
    """Move the parameters of `target` towards those of `source`, by the fraction `rate`."""
    for parameter, source_parameter in zip(target.parameters(), source.parameters(), strict=True):
        parameter.lerp_(source_parameter, rate)


@dataclass(frozen=True)
class Trainer:
    checkpoints: CheckpointManager
    create_progress: ProgressFactory = create_silent_progress
    device: torch.device = CPU

    def fit(self, loss: Loss, step_count: int) -> None:
        """Minimize `loss` with a linear warm-up and cosine decay. Resumes any checkpoint."""
        with on_device(loss, self.device):
            self._run_optimizer(loss, step_count)

    def _run_optimizer(self, loss: Loss, step_count: int) -> None:
        advance = self.create_progress(loss.title, step_count)
        parameters = list(loss.get_trainable_parameters())
        optimizer = _create_optimizer(loss, parameters)
        warmup = LinearLR(optimizer, 1 / WARMUP_STEPS, total_iters=WARMUP_STEPS - 1)
        scheduler = ChainedScheduler([warmup, CosineAnnealingLR(optimizer, step_count)])
        parts = (loss, optimizer, scheduler)
        first_step = self.checkpoints.restore(loss.title, parts)
        advance(first_step)
        for step in range(first_step + 1, step_count + 1):
            value = loss.compute_loss()
            if not value.isfinite():
                raise LarpError(
                    f"training diverged: the loss '{loss.title}' is {value.item()} at update "
                    f"{step}. Try another --seed"
                )
            optimizer.zero_grad()
            value.backward(inputs=parameters)
            nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
            optimizer.step()
            scheduler.step()
            if step == step_count or self.checkpoints.is_save_due:
                self.checkpoints.save(loss.title, parts, step)
            advance(1)


def _create_optimizer(loss: Loss, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
    if loss.optimizer == "rmsprop":
        return torch.optim.RMSprop(
            parameters,
            loss.learning_rate,
            RMSPROP_DECAY,
            weight_decay=loss.weight_decay,
            foreach=True,
        )
    if loss.optimizer == "adam":
        return torch.optim.AdamW(
            parameters, loss.learning_rate, ADAM_BETAS, weight_decay=loss.weight_decay, fused=True
        )
    return SOAP(
        parameters,
        loss.learning_rate,
        ADAM_BETAS,
        weight_decay=loss.weight_decay,
        max_precondition_dim=MAX_PRECONDITIONER_SIZE,
    )
