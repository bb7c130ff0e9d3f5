# DeepMind Control's cartpole-swingup: 100,000 environment steps, with an action repeat of 4.
rate: 25
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: effort
  low: [-1.0]
  high: [1.0]
simulator:
  env: larp/Suite-v0
  options: {task: cartpole-swingup, repeat: 4}
planning: {horizon: 10}
training:
  representation: keypoints
  image_size: 64
  frames: 25000
  rounds: 4
  episode: 250
  history: 3
  discount: 0.98
  joint_steps: 1300
  dynamics_steps: 4000
  reward_steps: 2000
  value_steps: 3000
  picture_steps: 500
