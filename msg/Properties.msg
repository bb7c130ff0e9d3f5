# The model's physical properties, each in its own unit.
std_msgs/Header header   # Copied from the latest image
string[] names
float64[] values         # The values in use: an override, a cue or the estimate
float64[] estimates      # Estimated from the observations, regardless of any override
float64[] deviations     # Standard deviation of each estimate
float64 delay            # In use: seconds from a command to its first image
float64 delay_deviation  # Zero unless it is estimated
float64 motor_gain       # In use: the factor on each effort or velocity
float64 motor_gain_deviation
float64 dead_band        # In use: the fraction of the full command that has no effect
float64 dead_band_deviation
