"""The losses that the trainer can minimize, one per file."""
