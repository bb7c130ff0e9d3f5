# The first action of the planned sequence.
std_msgs/Header header   # Copied from the latest image
Timing timing
float64[] action         # One value per motor. Empty if planning failed
string hazard            # Copied from the state
