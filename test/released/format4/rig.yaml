rate: 20
camera: {topic: camera/image_raw}
command: {topic: command, interface: effort, low: [-2.0], high: [2.0]}
simulator: {env: larp/Pendulum-v0}
properties:
  mass: {low: 0.05, high: 1.5, default: 1.0, unit: kg}
planning: {horizon: 8}
training: {image_size: 16, width: 48, joint_steps: 1500, dynamics_steps: 4000, value_steps: 6000, picture_steps: 1500}
