"""From a dataset to a saved model."""
