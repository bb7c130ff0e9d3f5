<!-- A uniform rod on a hinge; angle 0 is upright. The task class sets mass, length and friction. -->
<mujoco model="pendulum">
  <!-- MuJoCo's Euler is semi-implicit, so one step is one step of Gymnasium's Pendulum-v1. -->
  <option timestep="0.05" gravity="0 0 -10" integrator="Euler">
    <flag contact="disable"/>
  </option>
  <!-- No shadows and an image-sized buffer keep software rendering fast. -->
  <visual>
    <global offwidth="64" offheight="64"/>
    <quality shadowsize="0" offsamples="4" numslices="12" numstacks="4" numquads="1"/>
    <headlight ambient="0.6 0.6 0.6" diffuse="0.4 0.4 0.4" specular="0 0 0"/>
  </visual>
  <worldbody>
    <camera name="camera" pos="0 -6 0" xyaxes="1 0 0 0 0 1" fovy="27"/>
    <geom name="wall" type="plane" pos="0 0.5 0" zaxis="0 -1 0" size="2 2 1" rgba="0.93 0.94 0.96 1"/>
    <geom name="axle" type="cylinder" fromto="0 -0.15 0 0 0 0" size="0.06" rgba="0.15 0.17 0.2 1"/>
    <body name="rod">
      <inertial pos="0 0 0.5" mass="1" diaginertia="0.0833 0.0833 0.0833"/>
      <!-- A stiff friction constraint: it stops a slow rod within one step, with no creep. -->
      <joint name="hinge" axis="0 -1 0" solreffriction="0 -20" solimpfriction="0.9999 0.9999 0.001"/>
      <geom name="rod" type="capsule" pos="0 0 0.45" size="0.1 0.45" rgba="0.85 0.3 0.15 1"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="hinge" ctrlrange="-2 2"/>
  </actuator>
</mujoco>
