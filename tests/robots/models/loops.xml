<mujoco>
  <!-- Connects and welds, of bodies and of sites, within a tree, between two, and to the world. -->
  <option timestep="0.004"/>
  <default>
    <geom contype="0" conaffinity="0" type="capsule" fromto="0 0 0 .2 .01 .02" size=".02"/>
    <equality solimp="0.8 0.95 0.02"/>
  </default>
  <worldbody>
    <site name="hook" pos="0.4 1 0.03"/>
    <body name="base">
      <joint type="ball"/>
      <geom/>
      <body name="left" pos=".2 0 0">
        <joint type="ball"/>
        <geom/>
      </body>
      <body name="right" pos=".2 .1 0" euler="0 0 -20">
        <joint type="ball"/>
        <geom/>
        <site name="hand" pos=".2 0 0" euler="10 20 0"/>
      </body>
    </body>
    <body name="load" pos=".39 .03 0" euler="10 20 -20">
      <freejoint/>
      <geom/>
      <site name="grip" pos="0 0 .002" euler="0 3 0"/>
    </body>
    <body name="rider" pos=".5 0 .1" euler="30 0 0">
      <freejoint/>
      <geom/>
    </body>
    <body pos=".4 1 0">
      <freejoint/>
      <geom/>
      <site name="eye" pos="0 0 .02"/>
    </body>
  </worldbody>
  <equality>
    <connect body1="left" body2="right" anchor=".2 0 0"/>
    <connect site1="eye" site2="hook"/>
    <weld site1="hand" site2="grip" solref="0.1 1"/>
    <weld body1="load" body2="rider" anchor=".02 0 .01" torquescale="0.3" solref="0.05 0.7"/>
  </equality>
</mujoco>
