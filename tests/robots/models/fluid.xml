<mujoco>
  <!-- A chain and a tumbling free body in a wind. -->
  <option timestep="0.004" density="300" viscosity="0.3" wind="1 -0.5 0.2"/>
  <default>
    <geom contype="0" conaffinity="0" type="box" size=".1 .04 .02" pos=".1 .01 0" euler="10 0 5"/>
  </default>
  <worldbody>
    <body>
      <joint type="ball"/>
      <geom/>
      <body pos=".2 0 0">
        <joint axis="0 1 0"/>
        <geom/>
      </body>
    </body>
    <body pos="0 1 0">
      <freejoint/>
      <geom/>
      <body pos="0 .1 0" euler="0 40 0">
        <geom/>
      </body>
    </body>
  </worldbody>
  <keyframe>
    <key qvel="1 2 0 -1 0 0 2 9 -12 7"/>
  </keyframe>
</mujoco>
