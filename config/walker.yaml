# DeepMind Control's walker-walk: 100,000 environment steps, with an action repeat of 2.
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: effort
  low: [-1.0, -1.0, -1.0, -1.0, -1.0, -1.0]
  high: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
simulator:
  env: larp/Suite-v0
  options: {task: walker-walk, repeat: 2}
training:
  representation: auto
  frames: 50000
  episode: 500
