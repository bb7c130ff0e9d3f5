"""The stages that `training.recipes` lists. Each is a function of a `TrainingRun`."""
