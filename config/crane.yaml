# Carry a gantry crane's payload to a goal position, and stop its swing.
simulator:
  mjcf: ../sim/crane.xml
  properties:
    payload: {body: payload}
    rope: {body: rope, field: length}
  tolerance:
    bodies: {trolley: 0.05, payload: 0.05}      # meters
properties:
  payload: {low: 0.2, high: 2.0, default: 0.6, unit: kg}
  rope: {low: 0.35, high: 0.7, default: 0.5, unit: m}
