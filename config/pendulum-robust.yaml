# The pendulum, for a rig whose camera is placed less exactly than the default ranges allow.
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: effort
  low: [-2.0]
  high: [2.0]
simulator:
  env: larp/Pendulum-v0
  randomization: {camera_rotation: 7, camera_translation: 0.15, colors: 0.6}
properties:
  mass: {low: 0.05, high: 1.5, default: 1.0, unit: kg}
  length: {low: 0.7, high: 1.3, default: 1.0, unit: m}
  friction: {low: 0.0, high: 0.3, default: 0.0, unit: N m}
planning: {horizon: 8}
training: {representation: parts, joint_steps: 12000, dynamics_steps: 2000, reward_steps: 3000, value_steps: 9000}
