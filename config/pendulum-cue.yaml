# The pendulum of Enriched Latent Spaces: its rendered length grows with mass; the real one is 1 m.
# A VAE learns it without labels. A mass override sets the latent dimension that encodes that length.
rate: 20
camera: {topic: camera/image_raw}
command:
  topic: command
  interface: effort
  low: [-2.0]
  high: [2.0]
simulator:
  env: larp/Pendulum-v0
  options: {cue: true}
properties:
  mass: {low: 0.05, high: 1.5, default: 1.0, unit: kg}
planning: {horizon: 8}
training:
  representation: vae
  latent_size: 3
  steady_units: 1
  beta: 3
  history: 3
  joint_steps: 3000
  dynamics_steps: 9000
  value_steps: 6000
  picture_steps: 1500
