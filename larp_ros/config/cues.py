"""How a property is estimated from one image."""

from larp_ros.config.base import Settings


class Cue(Settings):
    error: float
    """The estimate's typical error, as a fraction of the property's range."""
    unit: int | None = None
    """The dimension of a VAE's latent that encodes the property, and that an override replaces."""
    values: list[float] = []
    """Increasing values of the property."""
    levels: list[float] = []
    """That dimension's value at each of `values`."""
