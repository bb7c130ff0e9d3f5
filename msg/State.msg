# The state predicted for the time at which the next command takes effect.
std_msgs/Header header   # Copied from the latest image
Timing timing
uint32 epoch             # Changes whenever the observation history is cleared
float32[] values         # The latent, its change over one control step, and that step's command.
                         # Discrete actions: the model's state, two positions and the move between
float32[] slots          # The context, as in Latent, with estimates in place of NaN
float64 motor_gain 1.0   # The model's action is this times the part of the command that exceeds
                         # `dead_band`, plus `command_offset`
float64[] command_offset [0.0]
float64[] dead_band [0.0]
float32 distance         # From the goal, as the root mean square offset of the latent. NaN with no goal
bool arrived             # As on the topic `arrived`
bool hold                # Discrete actions: do not move, as a move is settling or the goal is reached
string hazard            # Why the model does not match the observations. Empty if it does
