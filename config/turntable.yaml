# Match a goal image of a generated object, by rotating it and tilting the camera.
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: step
  low: [-1, -1]       # azimuth, elevation
  high: [1, 1]
  settle: 0.06
simulator: {env: larp/Turntable-v0}
training: {frames: 25600, joint_steps: 5000, dynamics_steps: 1500}
