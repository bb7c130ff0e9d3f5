# Lift a load to a goal position and hold it. No setting of the method was tuned on this task.
simulator:
  mjcf: boom.xml
  properties:
    mass: {body: load}
  tolerance:
    bodies: {load: 0.05}
properties:
  mass: {low: 0.05, high: 0.3, default: 0.12, unit: kg}
