"""The settings of each encoder, dynamics model, cost and planner."""

from typing import Literal

from pydantic import Field

from larp_ros.config.registry import ComponentSettings

MAX_LATENT_SIZE = 16
"""Of the encoders that are trained against a reference embedding."""
VAE_LATENT_SIZE = 8
PCA_LATENT_SIZE = 32
MAX_SEED = 2**62
"""A ROS integer is a signed 64-bit number, and /sim counts up from its seed."""


class EncoderSettings(ComponentSettings):
    image_size: int = Field(32, ge=16, le=96, multiple_of=8)
    """Side of the encoder's square input, in pixels."""
    latent_size: int | None = Field(None, ge=1, le=256)
    """Dimensions of the latent. By default, the encoder or the data determines it."""


class CnnSettings(EncoderSettings):
    def check_values(self) -> None:
        if (self.latent_size or 0) > MAX_LATENT_SIZE:
            raise ValueError(
                f"training.latent_size is at most {MAX_LATENT_SIZE} for this "
                f"representation, got {self.latent_size}"
            )


class KeypointSettings(EncoderSettings):
    def check_values(self) -> None:
        if self.latent_size and (self.latent_size % 2 or self.latent_size > MAX_LATENT_SIZE):
            raise ValueError(
                f"keypoints need an even training.latent_size, up to {MAX_LATENT_SIZE}, got "
                f"{self.latent_size}"
            )


class VaeSettings(EncoderSettings):
    reconstruction: Literal["l2", "bce", "l1"] = "bce"
    """The VAE's reconstruction loss."""
    kl: Literal["clipped", "capacity", "annealed"] = "annealed"
    """The VAE's KL term: with free bits, with a growing capacity, or with a decaying beta."""
    beta: float = Field(10.0, ge=1, le=10_000)
    """The KL term's weight: constant for capacity, and the initial value for annealed."""
    steady_units: int = Field(0, ge=0, le=4)
    """Static latent size: the VAE's dimensions that must be constant within an episode."""

    def check_values(self) -> None:
        latent_size = self.latent_size or VAE_LATENT_SIZE
        if self.steady_units >= latent_size:
            raise ValueError(
                f"training.steady_units ({self.steady_units}) must be fewer than "
                f"training.latent_size ({latent_size})"
            )


class NetworkSettings(ComponentSettings):
    width: int = Field(96, ge=8, le=1024)
    """Hidden size of the dynamics model and of the terminal value."""


class SecondOrderSettings(NetworkSettings):
    history: int = Field(2, ge=2, le=4)
    """History length: the consecutive latents that make up one state."""


class CostSettings(NetworkSettings):
    discount: float = Field(0.985, gt=0, lt=1)
    """Discount factor per control step."""


class SamplingSettings(ComponentSettings):
    samples: int = Field(128, ge=8, le=32768)
    """Sample count: action sequences per iteration, or nodes that best_first expands."""
    horizon: int = Field(14, ge=1, le=100)
    """Length of a plan, in control steps."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    """Seed of the sampling noise."""
    noise: float = Field(0.0, ge=0, le=1)
    """Exploration noise on each command, as a fraction of its range. For collecting data."""


class MppiSettings(SamplingSettings):
    rounds: int = Field(2, ge=1, le=20)
    """MPPI iterations per control step."""
