# A command that /gate published on the command topic.
float64 time             # Send time, in seconds on the ROS clock
Timing timing            # From the plan that it follows. Its times are zero for a stop command
float64[] command        # One value per motor
