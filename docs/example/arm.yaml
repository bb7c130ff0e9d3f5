simulator:
  mjcf: arm.xml
  camera: side
  goal: raised
  properties:
    payload: {body: load}
properties:
  payload: {low: 0.05, high: 0.3, default: 0.1, unit: kg}
