# The encoding of one image. /encoder writes the goal latent to `slots`, and /latent prepends the
# property values.
std_msgs/Header header   # Copied from the image
Timing timing
float32[] values         # The latent vector
float32 strangeness      # Anomaly score. Above 1, the image is out of distribution
float32 roughness        # Weight of a fallback encoder in `values`, from 0 to 1. Only formats 3 to 7 have one
float32[] cues           # Each property's value as regressed from the image, if the model has a cue
float32[] slots          # The context: the properties in their units and in the model's order, then
                         # any goal latent. /dynamics replaces NaN with its estimate
