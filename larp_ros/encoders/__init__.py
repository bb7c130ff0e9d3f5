"""Images to latents, one encoder per file, and the networks that they share."""
