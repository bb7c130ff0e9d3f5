"""Fine-tunes an encoder on a rig's frames."""

from collections.abc import Iterable

from torch import Tensor, nn

from larp_ros.training.augmentation import disturb_scenes
from larp_ros.training.sampler import SequenceSampler
from larp_ros.training.trainer import Loss

BATCH_SIZE = 24
ERROR_TOLERANCE = 0.02


class EncoderAdaptationLoss(Loss):
    """Regresses each frame's smoothed latent, under other light and among distractors."""

    title = "encoder"
    learning_rate = 2e-3
    optimizer = "soap"

    def __init__(
        self,
        encoder: nn.Module,
        frames: Tensor,
        background: Tensor,
        targets: Tensor,
        sampler: SequenceSampler,
    ) -> None:
        """`targets` has one row per frame. `background` is exposure-normalized."""
        super().__init__()
        self.encoder = encoder.eval()
        self.frames = frames
        self.background = background
        self.targets = targets
        self.sampler = sampler

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.encoder.parameters()

    def compute_loss(self) -> Tensor:
        indices = self.sampler.sample_frames(BATCH_SIZE)
        images = disturb_scenes(self.frames[indices], [self.background], should_relight=False)
        errors = self.encoder(images) - self.targets[indices]
        return (errors.square() + ERROR_TOLERANCE**2).sqrt().mean()
