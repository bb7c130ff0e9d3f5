# Push the ball to where a goal image shows it. The command is the finger's velocity, in m/s.
rate: 10
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: velocity
  low: [-0.3, -0.3]
  high: [0.3, 0.3]
simulator:
  env: larp/Push-v0
  options: {cue: true, goal_image: true}
properties:
  mass: {low: 0.1, high: 2.0, default: 0.5, unit: kg}
planning: {horizon: 4, samples: 256, rounds: 1}
training:
  representation: keypoints
  predictor: planar
  cost: arrangement
  latent_size: 4            # the finger and the ball
  image_size: 64
  frames: 24000
  rounds: 3
  episode: 50
  width: 128
  discount: 0.97
  joint_steps: 700
  dynamics_steps: 2000
  value_steps: 3000
  picture_steps: 500
