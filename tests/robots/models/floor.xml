<mujoco>
  <!-- Shapes that land on a plane. -->
  <option timestep="0.004"/>
  <default>
    <geom pos=".01 0 0"/>
  </default>
  <worldbody>
    <geom type="plane" size="0 0 1" euler="2 1 0" friction="0.4"/>
    <body pos="0 0 .1" euler="0 70 20"><freejoint/><geom type="capsule" size=".04 .1" contype="0"/></body>
    <body pos="1 0 .1" euler="20 30 0"><freejoint/><geom type="ellipsoid" size=".1 .07 .04" contype="0"/></body>
    <body pos="2 0 .08" euler="10 5 0"><freejoint/><geom type="cylinder" size=".1 .04" contype="0"/></body>
    <body pos="3 0 .06" euler="80 0 10"><freejoint/><geom type="cylinder" size=".05 .1" contype="0"/></body>
    <body pos="4 0 .04" euler="10 15 20"><freejoint/><geom type="box" size=".1 .07 .04" contype="0"/></body>
  </worldbody>
</mujoco>
