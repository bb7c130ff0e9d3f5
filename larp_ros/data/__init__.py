"""Observations, states and datasets; readers of recordings; image decoding."""
