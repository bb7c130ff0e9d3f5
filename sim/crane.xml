<!-- A gantry crane: a motor pulls the trolley along a rail, and the payload swings below it. -->
<mujoco model="crane">
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light pos="0 -2 2" dir="0 1 -1"/>
    <camera name="front" pos="0 -2.6 -0.3" xyaxes="1 0 0 0 0 1"/>
    <geom name="wall" type="plane" pos="0 0.4 0" zaxis="0 -1 0" size="3 3 1" rgba="0.85 0.87 0.9 1"/>
    <geom name="rail" type="box" pos="0 0.08 0" size="0.8 0.02 0.02" rgba="0.3 0.3 0.35 1"/>
    <geom name="left_post" type="box" pos="-0.8 0.1 -0.42" size="0.03 0.03 0.46" rgba="0.3 0.3 0.35 1"/>
    <geom name="right_post" type="box" pos="0.8 0.1 -0.42" size="0.03 0.03 0.46" rgba="0.3 0.3 0.35 1"/>
    <body name="trolley">
      <joint name="travel" type="slide" axis="1 0 0" range="-0.6 0.6" damping="1"/>
      <geom type="box" size="0.1 0.05 0.06" mass="1" rgba="0.95 0.7 0.1 1"/>
      <body name="rope">
        <joint name="swing" axis="0 1 0" range="-50 50" damping="0.001"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.5" size="0.012" mass="0.01" rgba="0.15 0.15 0.15 1"/>
        <body name="payload" pos="0 0 -0.5">
          <geom type="sphere" size="0.07" rgba="0.8 0.2 0.15 1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="travel" ctrlrange="-6 6"/>
  </actuator>
  <keyframe>
    <key name="goal" qpos="0.35 0"/>
  </keyframe>
</mujoco>
