<!-- A rotating platter, and a camera on a tilting boom. The task class generates the object's geoms. -->
<mujoco model="turntable">
  <visual>
    <global offwidth="96" offheight="96"/>
    <!-- With 18 slices the platter's image is invariant under the 20 degree azimuth step. -->
    <quality shadowsize="0" offsamples="4" numslices="18" numstacks="6" numquads="1"/>
    <headlight ambient="0.4 0.4 0.4" diffuse="0.25 0.25 0.25" specular="0 0 0"/>
  </visual>
  <default>
    <!-- Offset from the body's frame, or the compiler would mark the two frames as identical. -->
    <geom type="box" size="0.1 0.1 0.1" pos="0.1 0 0.3" euler="10 20 30" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <light directional="true" dir="0.5 0.4 -1" diffuse="0.5 0.5 0.5" specular="0 0 0" castshadow="false"/>
    <geom name="platter" type="cylinder" pos="0 0 -0.04" euler="0 0 0" size="1 0.04" rgba="0.6 0.6 0.62 1"/>
    <body name="object">
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <joint name="azimuth" axis="0 0 1"/>
      <geom/><geom/><geom/><geom/><geom/><geom/><geom/>
    </body>
    <body name="boom" pos="0 0 0.3">
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <joint name="elevation" axis="-1 0 0"/>
      <camera name="camera" pos="0 -5 0" xyaxes="1 0 0 0 0 1" fovy="25"/>
    </body>
  </worldbody>
</mujoco>
