<!-- A two-link arm pushes an irregular ball on a table. The task class sets the ball's mass and color. -->
<mujoco model="push">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <visual>
    <global offwidth="64" offheight="64"/>
    <quality shadowsize="0" offsamples="4" numslices="10" numstacks="5" numquads="1"/>
    <headlight ambient="0.6 0.6 0.6" diffuse="0.4 0.4 0.4" specular="0 0 0"/>
  </visual>
  <default>
    <geom contype="0" conaffinity="0"/>
    <!-- The ball collides with the table, the rim and the finger. The finger passes over the rim. -->
    <default class="fixed"><geom conaffinity="1"/></default>
    <default class="rim"><geom type="box" conaffinity="1" priority="2" friction="0.1" rgba="0.72 0.66 0.58 1"/></default>
    <default class="ball">
      <geom type="sphere" contype="1" priority="1" condim="6" friction="0.6 0.005 0.003"/>
    </default>
    <default class="link"><geom type="capsule" size="0.016" mass="0.2" rgba="0.25 0.26 0.3 1"/></default>
  </default>
  <worldbody>
    <camera name="camera" pos="0 -0.72 1.25" xyaxes="1 0 0 0 0.866 0.5" fovy="28"/>
    <geom name="table" class="fixed" type="plane" size="1 1 1" rgba="0.92 0.9 0.86 1"/>
    <geom class="rim" pos="0.29 0 0.012" size="0.01 0.3 0.012"/>
    <geom class="rim" pos="-0.29 0 0.012" size="0.01 0.3 0.012"/>
    <geom class="rim" pos="0 0.29 0.012" size="0.3 0.01 0.012"/>
    <geom class="rim" pos="0 -0.29 0.012" size="0.3 0.01 0.012"/>
    <geom class="link" type="cylinder" fromto="0 0.5 0 0 0.5 0.3" size="0.03"/>
    <site name="origin" rgba="0 0 0 0"/>
    <body name="goal" mocap="true">
      <geom type="cylinder" size="0.05 0.001" rgba="0.9 0.2 0.2 1"/>
    </body>
    <body name="upper" pos="0 0.5 0.3">
      <joint name="shoulder" axis="0 0 1" armature="0.01"/>
      <geom class="link" fromto="0 0 0 0.46 0 0"/>
      <body name="fore" pos="0.46 0 0">
        <joint name="elbow" axis="0 0 1" armature="0.01"/>
        <geom class="link" fromto="0 0 0 0.46 0 0"/>
        <geom class="link" fromto="0.46 0 0 0.46 0 -0.24" size="0.007" mass="0.03"/>
        <geom name="finger" type="capsule" fromto="0.46 0 -0.24 0.46 0 -0.275" size="0.016" mass="0.03"
              conaffinity="1" priority="2" friction="0.2" rgba="0.1 0.65 0.25 1"/>
        <site name="finger" pos="0.46 0 -0.3" rgba="0 0 0 0"/>
      </body>
    </body>
    <body name="ball">
      <freejoint name="ball"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1e-3 1e-3 1e-3"/>
      <!-- Protrusions of 2 to 4 mm make the ball roll irregularly. -->
      <geom name="ball" class="ball" size="0.038"/>
      <geom class="ball" pos="0.016 0.004 0.003" size="0.025"/>
      <geom class="ball" pos="-0.009 0.016 -0.004" size="0.022"/>
      <geom class="ball" pos="-0.005 -0.012 0.01" size="0.024"/>
      <geom class="ball" pos="0.003 -0.008 -0.018" size="0.022"/>
      <geom class="ball" pos="-0.002 0.009 0.019" size="0.02"/>
    </body>
  </worldbody>
  <actuator>
    <!-- A Cartesian velocity servo. The 5 N limit is typical of a desktop arm: 2.3 N m at the elbow. -->
    <velocity name="x" site="finger" refsite="origin" gear="1 0 0 0 0 0" kv="25" ctrlrange="-0.3 0.3" forcerange="-5 5"/>
    <velocity name="y" site="finger" refsite="origin" gear="0 1 0 0 0 0" kv="25" ctrlrange="-0.3 0.3" forcerange="-5 5"/>
  </actuator>
</mujoco>
