# Match a goal picture of a generated object, by turning it and tilting the camera.
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: step
  low: [-1, -1]       # azimuth, elevation
  high: [1, 1]
  settle: 0.06
simulator: {env: larp/Turntable-v0}
training: {frames: 640, representation: sphering, joint_steps: 30, dynamics_steps: 30, latent_size: 8, width: 16, image_size: 16}
