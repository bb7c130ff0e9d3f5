# Match a goal image of a small NORB toy. `larp train norb --data DIR` sets the dataset directory.
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: step
  low: [-1, -1]       # azimuth, elevation; with lighting: true, a third axis changes the lighting
  high: [1, 1]
  settle: 0.06
simulator:
  env: larp/Norb-v0
  options: {data: '', toys: car, lighting: false, obstacles: false}
training: {frames: 25600, image_size: 48, joint_steps: 2000, dynamics_steps: 1500}
