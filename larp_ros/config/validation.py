"""A model's result on held-out data."""

from typing import Literal, Self

from larp_ros.config.base import Settings

MAX_ERROR_RATIO = 0.95
"""A model passes if its error is below this fraction of each baseline's."""


class Validation(Settings):
    verdict: Literal["pass", "fail"]
    error: float
    """The model's mean prediction error."""
    baselines: dict[str, float]
    """The same error for each trivial predictor, by name."""
    sample_count: int

    @classmethod
    def from_errors(cls, error: float, baselines: dict[str, float], sample_count: int) -> Self:
        verdict = "pass" if error < MAX_ERROR_RATIO * min(baselines.values()) else "fail"
        return cls(verdict=verdict, error=error, baselines=baselines, sample_count=sample_count)

    def summarize(self) -> str:
        name = min(self.baselines, key=self.baselines.__getitem__)
        return (
            f"prediction error {self.error:.3g} on {self.sample_count} held-out samples, against "
            f"{self.baselines[name]:.3g} for the baseline '{name}'"
        )

    def describe_failure(self) -> str:
        """Empty after a pass."""
        if self.verdict == "pass":
            return ""
        return (
            f"the model failed validation and cannot be armed: {self.summarize()}. It needs under "
            f"{MAX_ERROR_RATIO:g} times that. Train with more updates, or record more motion"
        )


class FineTuningResult(Settings):
    before: float
    after: float
    """Each model's prediction error on the held-out data, over the spread of its latents."""
    sample_count: int

    @property
    def has_helped(self) -> bool:
        return self.after < MAX_ERROR_RATIO * self.before

    def summarize(self) -> str:
        return (
            f"{'it helped' if self.has_helped else 'it did not help'}: the relative prediction "
            f"error on {self.sample_count} held-out samples went from {self.before:.3g} to "
            f"{self.after:.3g}"
        )
