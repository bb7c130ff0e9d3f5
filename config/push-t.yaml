# Push-T by goal image, on gym-pusht. The command is the offset of the pusher's target.
rate: 10
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: velocity
  low: [-1.0, -1.0]
  high: [1.0, 1.0]
simulator:
  env: larp/PushT-v0
  options: {goal_steps: 0}  # or the steps from the start to the goal, on a trajectory of pushes
planning: {horizon: 4, samples: 256, rounds: 1}
training:
  representation: shapes
  predictor: planar
  cost: arrangement
  image_size: 64
  frames: 24000
  rounds: 3
  episode: 50
  width: 128
  discount: 0.97
  dynamics_steps: 2000
  value_steps: 3000
  picture_steps: 500
