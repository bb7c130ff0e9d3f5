<!-- A geared motor tilts a beam, and a weight slides freely along it. -->
<mujoco model="beam">
  <option integrator="implicitfast"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light pos="0.5 -1.5 2" dir="-0.25 0.75 -1"/>
    <camera name="front" pos="0 -1.4 0.45" xyaxes="1 0 0 0 0.15 1"/>
    <geom type="plane" size="3 3 1" rgba="0.7 0.68 0.62 1"/>
    <geom type="plane" pos="0 0.5 0" zaxis="0 -1 0" size="3 3 1" rgba="0.9 0.9 0.85 1"/>
    <geom type="box" pos="0 0.05 0.015" size="0.16 0.08 0.015" rgba="0.2 0.2 0.22 1"/>
    <geom type="box" pos="0 0.06 0.16" size="0.025 0.025 0.16" rgba="0.2 0.2 0.22 1"/>
    <body name="beam" pos="0 0 0.3">
      <joint name="tilt" axis="0 1 0" range="-20 20" damping="1" armature="0.03"/>
      <geom type="box" size="0.42 0.02 0.014" mass="0.4" rgba="0.15 0.45 0.8 1"/>
      <body name="weight" pos="0 0 0.055">
        <joint name="slide" type="slide" axis="1 0 0" range="-0.35 0.35" damping="0.03"/>
        <geom type="sphere" size="0.042" rgba="0.9 0.35 0.1 1"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="tilt" ctrlrange="-2 2"/>
  </actuator>
  <keyframe>
    <key name="goal" qpos="0 0.15"/>
  </keyframe>
</mujoco>
