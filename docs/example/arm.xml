<!-- A two-link arm in a vertical plane, with a load in its hand. -->
<mujoco model="arm">
  <default>
    <joint axis="0 1 0" damping="0.15" armature="0.01"/>
    <geom type="capsule" size="0.025" mass="0.1" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light pos="0 -2 1" dir="0 2 -1"/>
    <camera name="side" pos="0 -1.4 0" xyaxes="1 0 0 0 0 1"/>
    <geom type="plane" pos="0 0.2 0" zaxis="0 -1 0" size="1 1 1" rgba="0.9 0.9 0.9 1"/>
    <body name="upper">
      <joint name="shoulder" range="-120 120"/>
      <geom fromto="0 0 0 0 0 -0.25" rgba="0.2 0.4 0.8 1"/>
      <body name="fore" pos="0 0 -0.25">
        <joint name="elbow" range="-130 130"/>
        <geom fromto="0 0 0 0 0 -0.22" rgba="0.9 0.5 0.1 1"/>
        <body name="load" pos="0 0 -0.22">
          <geom type="sphere" size="0.045" rgba="0.1 0.6 0.2 1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" ctrlrange="-2.5 2.5"/>
    <motor joint="elbow" ctrlrange="-1.2 1.2"/>
  </actuator>
  <keyframe>
    <key name="raised" qpos="1.2 1.0"/>
  </keyframe>
</mujoco>
