# A digital twin of DFKI's torque-limited pendulum: the rod whose inertia, gravity and dry friction fit
# its logs (github.com/dfki-ric-underactuated-lab/torque_limited_simple_pendulum).
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: effort
  low: [-2.0]
  high: [2.0]
simulator:
  env: larp/Pendulum-v0
  options: {real: true, mass: 0.95, length: 0.77, friction: 0.17}
properties:
  mass: {low: 0.05, high: 1.5, default: 1.0, unit: kg}
  length: {low: 0.7, high: 1.3, default: 1.0, unit: m}
  friction: {low: 0.0, high: 0.3, default: 0.0, unit: N m}
planning: {horizon: 8}
training:
  representation: parts
  frames: 10000
  dynamics_steps: 2000
  reward_steps: 3000
  value_steps: 9000
