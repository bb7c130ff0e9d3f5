# The score of the simulator's current episode. No control node subscribes to it.
int64 seed
uint32 steps             # Control steps so far
uint32 episode_steps     # The task's episode length in control steps, if it is fixed
float64 total            # The return: the sum of the rewards so far
uint32 moves             # Discrete actions: moves so far
uint32 least_moves       # Discrete actions: the optimal move count from the start to the goal
bool success             # At the goal throughout the last second. Discrete actions: at the goal when
                         # the graph declared arrival, in fewer than twice `least_moves`
bool over                # The episode is complete. The simulator keeps running
