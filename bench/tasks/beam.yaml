# Balance a sliding weight off the center of a beam.
simulator:
  mjcf: beam.xml
  properties:
    mass: {body: weight}
  tolerance:
    bodies: {weight: 0.035}
properties:
  mass: {low: 0.05, high: 0.3, default: 0.12, unit: kg}
