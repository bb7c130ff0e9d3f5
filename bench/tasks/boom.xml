<!-- A two-link boom under gravity. A torque motor drives each joint, and the tip carries a load. -->
<mujoco model="boom">
  <option integrator="implicitfast"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light pos="-0.5 -1.5 2" dir="0.25 0.75 -1"/>
    <camera name="front" pos="0.15 -1.6 0.55" xyaxes="1 0 0 0 0.05 1"/>
    <geom type="plane" size="3 3 1" rgba="0.6 0.62 0.6 1"/>
    <geom type="plane" pos="0 0.5 0" zaxis="0 -1 0" size="3 3 1" rgba="0.88 0.86 0.82 1"/>
    <geom type="box" pos="-0.1 0.08 0.02" size="0.2 0.08 0.02" rgba="0.22 0.22 0.25 1"/>
    <geom type="box" pos="-0.1 0.08 0.26" size="0.035 0.035 0.26" rgba="0.22 0.22 0.25 1"/>
    <body name="upper" pos="-0.1 0 0.5">
      <joint name="shoulder" axis="0 -1 0" range="-60 70" damping="0.5" armature="0.05"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.03" mass="0.25" rgba="0.1 0.55 0.35 1"/>
      <body name="lower" pos="0.3 0 0">
        <joint name="elbow" axis="0 -1 0" range="-110 20" damping="0.2" armature="0.02"/>
        <geom type="capsule" fromto="0 0 0 0.25 0 0" size="0.024" mass="0.1" rgba="0.9 0.75 0.15 1"/>
        <body name="load" pos="0.25 0 0">
          <geom type="sphere" size="0.05" rgba="0.6 0.2 0.7 1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" ctrlrange="-4.5 4.5"/>
    <motor joint="elbow" ctrlrange="-1.6 1.6"/>
  </actuator>
  <keyframe>
    <key name="goal" qpos="0.6 -0.9"/>
  </keyframe>
</mujoco>
