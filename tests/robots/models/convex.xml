<mujoco>
  <!-- A wheel, an egg and a wedge on a table, a wedge and a rod on a drum, and a capsule on an egg. -->
  <option timestep="0.004" ccd_tolerance="1e-16" ccd_iterations="500"/>
  <default>
    <geom friction="0.6" pos=".005 0 0"/>
  </default>
  <asset>
    <mesh name="wedge" vertex="0 0 0  .125 0 0  0 .0625 0  .125 .0625 0  0 0 .0625  0 .0625 .0625"/>
  </asset>
  <worldbody>
    <geom type="box" size=".6 .5 .1" pos="0 0 -.1" euler="1 2 0"/>
    <body pos="-.3 0 .1" euler="88 0 0"><freejoint/><geom type="cylinder" size=".08 .03"/></body>
    <body pos=".3 0 .05" euler="10 20 0"><freejoint/><geom type="ellipsoid" size=".07 .05 .04"/></body>
    <body pos="0 .2 .02" euler="5 3 0"><freejoint/><geom type="mesh" mesh="wedge"/></body>
    <geom type="cylinder" size=".3 .25" pos="2 0 -.3" euler="90 0 0"/>
    <body pos="2.01 -.1 .05" euler="20 85 0"><freejoint/><geom type="cylinder" size=".04 .13"/></body>
    <body pos="1.96 .12 .01" euler="3 2 10"><freejoint/><geom type="mesh" mesh="wedge"/></body>
    <geom type="ellipsoid" size=".4 .28 .11" pos="4 0 -.11" euler="3 0 20"/>
    <body pos="4.02 .01 .05" euler="0 85 0"><freejoint/><geom type="capsule" size=".04 .1"/></body>
  </worldbody>
</mujoco>
