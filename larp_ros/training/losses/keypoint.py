"""Unsupervised keypoints: each foreground pixel should lie near a keypoint of its color."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from larp_ros.encoders.keypoints import CANDIDATE_COUNT, KeypointDetector
from larp_ros.encoders.photometry import create_coordinate_grid
from larp_ros.training.background import BackgroundModel
from larp_ros.training.moving_pixels import sample_by_weight
from larp_ros.training.point_sampling import select_diverse_rows
from larp_ros.training.trainer import Loss

BATCH_SIZE = 12
"""Triplets of consecutive frames."""
PIXEL_COUNT = 128
"""Foreground pixels that are sampled from each frame."""
CHUNK_SIZE = 256
HISTOGRAM_FRAME_COUNT = 400
BINS_PER_CHANNEL = 12
BIN_COUNT = BINS_PER_CHANNEL**3
HISTOGRAM_BANDWIDTH = 0.045
"""Twice the variance of the kernel that smooths a histogram of hues."""
MIN_HUE_STD = 0.2
CUE_RATIO = 10
"""A hue is a cue if it is this much more common in one tercile of a property than in another."""
INITIAL_RADIUS = 0.45
FINAL_RADIUS = 0.045
"""Of each mixture component, in half images."""
ANNEALING_STEPS = 700
SMOOTHNESS_WEIGHT = 3
HUE_POOL_SIZE = 3000


class KeypointLoss(Loss):
    """The negative log likelihood of foreground pixels under a Student's t mixture.

    There is one component per keypoint, over position and hue. Unlike a reconstruction loss, it
    attracts a keypoint to an unexplained part from any distance. The heavy tails ignore outliers.
    """

    title = "keypoints"
    learning_rate = 4e-3
    radius: Tensor

    def __init__(
        self,
        detector: KeypointDetector,
        background: BackgroundModel,
        frames: Tensor,
        triplets: Tensor,
        properties: Tensor,
    ) -> None:
        """`triplets`, shape (3, count), index consecutive `frames`. Each has its `properties`."""
        super().__init__()
        self.detector = detector
        self.frames = frames
        self.triplets = triplets
        self._background = background
        self._channel_sums = torch.eye(CANDIDATE_COUNT).repeat_interleave(3, dim=0)

        stride = triplets.shape[1] // HISTOGRAM_FRAME_COUNT + 1
        sample = frames[triplets[0, ::stride]]
        self._is_cue_bin = torch.zeros(BIN_COUNT, dtype=torch.bool)
        self._is_cue_bin = _find_cue_bins(self._compute_histograms(sample), properties[::stride])
        histograms = self._compute_histograms(sample)
        # Rare hues get more weight, so that a small part of a distinct color gets a keypoint.
        self._bin_weights = (_smooth(histograms.sum(dim=0) / histograms.sum()) + 0.01).rsqrt()

        chunks = [self._sample_pixels(frames[i]) for i in triplets.flatten().split(CHUNK_SIZE)]
        self.positions, self.hues, self.frame_weights = (
            torch.cat(column).unflatten(0, triplets.shape) for column in zip(*chunks, strict=True)
        )
        self.frame_weights /= self.frame_weights.median()
        self.is_untrained = not detector.hues.any()
        radius = INITIAL_RADIUS if self.is_untrained else FINAL_RADIUS
        self.register_buffer("radius", torch.tensor(radius))
        if self.is_untrained:
            detector.hues.data = self._initialize_hues()

    def get_trainable_parameters(self) -> Iterable[nn.Parameter]:
        return self.detector.parameters()

    def compute_loss(self) -> Tensor:
        self.radius.sub_((INITIAL_RADIUS - FINAL_RADIUS) / ANNEALING_STEPS).clamp_(min=FINAL_RADIUS)
        batch = torch.randint(self.triplets.shape[1], (BATCH_SIZE,))
        keypoints = self.detector(self.frames[self.triplets[:, batch].flatten()])
        distances = _compute_squared_distances(self.positions[:, batch].flatten(0, 1), keypoints)
        position_terms = -6 * torch.log1p(distances / (10 * self.radius**2))
        hue_terms = self._compute_hue_log_likelihoods(self.hues[:, batch].flatten(0, 1))
        log_likelihoods = (position_terms + hue_terms).logsumexp(dim=2).mean(dim=1)
        weighted = log_likelihoods * self.frame_weights[:, batch].flatten()
        accelerations = keypoints.unflatten(0, (3, BATCH_SIZE)).diff(n=2, dim=0)
        roughness = (accelerations.square().sum(dim=3) + 1e-5).sqrt().mean()
        return SMOOTHNESS_WEIGHT * roughness - weighted.mean()

    def _compute_hue_log_likelihoods(self, hues: Tensor) -> Tensor:
        """Under each candidate. Its covariance is learned, since a part's color may vary."""
        scales = 3 * self.detector.hue_scales
        covariances = scales @ scales.mT + MIN_HUE_STD**2 * torch.eye(3)
        roots = torch.linalg.cholesky(covariances.inverse())
        centers = (self.detector.hues[:, None] @ roots).flatten()
        whitened = hues @ roots.transpose(0, 1).flatten(1) - centers
        distances = whitened.square() @ self._channel_sums
        log_determinants = roots.diagonal(dim1=1, dim2=2).log().sum(dim=1)
        return log_determinants - 3 * torch.log1p(distances / 3)

    def _describe_pixels(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each pixel's weight, hue and hue bin. A thin part has more weight than its area.

        All hues that are cues count as one, or their part would get a keypoint for each.
        """
        masks = self._background.compute_foreground(frames)
        weights = masks / (functional.avg_pool2d(masks, 5, 1, 2) + 0.1)
        hues = functional.normalize(self.detector.extract_foreground(frames).flatten(2).mT, dim=2)
        hues = hues * ~self._is_cue_bin[_to_bins(hues), None]
        return weights.flatten(1), hues, _to_bins(hues)

    def _compute_histograms(self, frames: Tensor) -> Tensor:
        """Of the hues, shape (count, BIN_COUNT)."""
        weights, _, bins = self._describe_pixels(frames)
        return torch.zeros(len(frames), BIN_COUNT).scatter_add(1, bins, weights)

    def _sample_pixels(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Positions and hues of a systematic sample by weight, and each frame's total weight."""
        weights, hues, bins = self._describe_pixels(frames)
        weights = weights * self._bin_weights[bins]
        indices = sample_by_weight(weights, PIXEL_COUNT)
        positions = create_coordinate_grid(frames.shape[1])[indices]
        return positions, hues.take_along_dim(indices[..., None], dim=1), weights.sum(dim=1)

    def _initialize_hues(self) -> Tensor:
        """Half in proportion to each color's area, and half as in k-means++, for the rare ones."""
        weights = self.frame_weights[0].repeat_interleave(PIXEL_COUNT)
        pool = self.hues[0].flatten(0, 1)[torch.multinomial(weights, HUE_POOL_SIZE, True)]
        return select_diverse_rows(pool, CANDIDATE_COUNT, CANDIDATE_COUNT // 2)


def _to_bins(hues: Tensor) -> Tensor:
    digits = ((hues + 1) * (BINS_PER_CHANNEL / 2 - 1e-3)).floor()
    return (digits @ BINS_PER_CHANNEL ** torch.tensor([2.0, 1, 0])).long()


def _smooth(histograms: Tensor) -> Tensor:
    levels = (2 * torch.arange(BINS_PER_CHANNEL) + 1) / BINS_PER_CHANNEL - 1
    centers = torch.cartesian_prod(levels, levels, levels)
    kernel = torch.exp(-_compute_squared_distances(centers, centers) / HISTOGRAM_BANDWIDTH)
    return histograms @ kernel


def _find_cue_bins(histograms: Tensor, properties: Tensor) -> Tensor:
    """Whether each bin's frequency depends on any property. The inputs have one row per frame."""
    histograms = _smooth(histograms)
    is_cue = torch.zeros(BIN_COUNT, dtype=torch.bool)
    for values in properties.T:
        terciles = (values[:, None] >= values.quantile(torch.tensor([1, 2]) / 3)).sum(dim=1)
        means = torch.stack(
            [histograms[terciles == each].mean(dim=0) for each in terciles.unique()]
        )
        is_cue |= means.amax(dim=0) > CUE_RATIO * means.amin(dim=0)
    return is_cue


def _compute_squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    norms = rows.square().sum(dim=-1, keepdim=True) + others.square().sum(dim=-1).unsqueeze(-2)
    return norms - 2 * rows @ others.mT
